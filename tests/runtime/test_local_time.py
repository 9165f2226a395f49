"""The clock that gives a chat template its date."""

import time

import pytest
from hosts import PROGRAMS, ROOT
from windows import mingw, run, wine_environment

FLAGS = "-std=c++20", f"-I{ROOT}", PROGRAMS / "local_time.cpp"


@pytest.mark.parametrize("system", ["linux", "windows"])
def test_the_time_is_that_of_the_zone(tmp_path, system):
    if system == "windows":
        command, environment = ("wine", mingw(tmp_path / "clock.exe", "-w", *FLAGS)), wine_environment(64)
    else:
        command, environment = (tmp_path / "clock",), {}
        run("clang++-22", *FLAGS, "-o", *command)
    before = int(time.time())
    local = int(run(*command, env={**environment, "TZ": "JST-9"}).stdout)
    assert before - 1 <= local - 9 * 3600 <= time.time()
