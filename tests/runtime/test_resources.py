"""The memory and the cores that an instance takes. The scenarios are in tests/programs/resources.c."""

import functools
from pathlib import Path

import ingot
import numpy as np
import pytest
from graphs import model, new_folder, node, value
from hosts import ADDRESS_SANITIZER, LINUX, PROGRAMS, ROOT, WINDOWS
from windows import run

MANY_ROWS = 1 << 17


@functools.cache
def library(extension, rows="rows", sanitizer=None):
    nodes = [node("MatMul", "x eye", "a"), node("MatMul", "a eye", "b"), node("MatMul", "b eye", "y")]
    source = model(nodes, [value("x", [rows, 64])], "y", {"eye": np.eye(64, dtype=np.float32)})
    return ingot.compile(source, new_folder() / f"copying.{extension}", cpu="native", sanitize=sanitizer)


@pytest.mark.parametrize(
    ("scenario", "host"),
    [
        ("trimming_gives_pages_back", LINUX),
        ("trimming_gives_pages_back", WINDOWS),
        ("trimming_gives_the_arena_back", LINUX),
        ("trimming_gives_the_arena_back", WINDOWS),
        ("trimming_gives_the_hosts_memory_back", ADDRESS_SANITIZER),
        ("only_pages_in_use_are_committed", WINDOWS),
        ("all_groups_of_processors_count", WINDOWS),
    ],
    ids=lambda part: getattr(part, "name", part),
)
def test_scenario(scenario, host):
    rows = MANY_ROWS if "arena" in scenario else "rows"
    host.run(host.program("resources"), scenario, library(host.extension, rows, host.sanitizer))


def test_python_gives_back_the_outputs_too():
    def resident_bytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * 4096

    loaded, x = ingot.load(library("so", "rows", None)), np.ones((MANY_ROWS, 64), np.float32)
    (y,) = loaded.run({"x": x})
    before = resident_bytes()
    loaded.trim()
    assert before - resident_bytes() > 1.9 * x.nbytes
    np.testing.assert_array_equal(y, x)
    np.testing.assert_array_equal(loaded.run({"x": x[:3]})[0], x[:3])
    loaded.close()
    with pytest.raises(ingot.Error, match="closed"):
        loaded.trim()


def test_macos_is_asked_about_avx512_and_has_its_pages_replaced(tmp_path):
    run("clang++-22", "-std=c++20", f"-I{ROOT}", PROGRAMS / "as_on_macos.cpp", "-o", tmp_path / "program")
    machines = {("21.3.0", 1): 1, ("24.0.0", 1): 1, ("21.2.0", 1): 0, ("20.6.0", 1): 0, ("9.8.0", 1): 0, ("23.1", 0): 0}
    for machine, usable in machines.items():
        assert run(tmp_path / "program", *machine).stdout == f"mmap 16384 3 0x1012\navx512 {usable}\n"
