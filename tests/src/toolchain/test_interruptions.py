"""Whatever goes wrong, a compile leaves no partial output, no child and no temporary folder."""

import contextlib
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import graphs
import ingot
import numpy as np
import pytest
import windows
from hosts import EXECUTABLE, matrix, product_library, save_product


class Scene:
    """A folder with an earlier output, a newer model for it, and a place of its own for temporary files."""

    def __init__(self, folder):
        self.folder, self.output, self.temporary = folder, folder / "out", folder / "tmp"
        shutil.copytree(product_library("linux-x64", "so").parent, self.output)
        self.temporary.mkdir()
        self.model = save_product(folder / "newer.onnx", 2)

    def start(self, *flags, output="product.so", prefix=(), **options):
        return self.launch(
            *prefix, EXECUTABLE, "compile", self.model, "-o", self.output / output, "--cpu=native", *flags, **options
        )

    def launch(self, *command, **options):
        environment = {**os.environ, "TMPDIR": str(self.temporary)}
        return subprocess.Popen(
            command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options
        )

    def fails(self, message, *flags, **options):
        with self.unchanged():
            process = self.start(*flags, **options)
            assert message in process.communicate()[1]
            assert process.returncode == 1

    def toolchain(self, before):
        """The flag for a zig that first runs some shell code, with the tool's name in $1."""
        script = self.folder / "zig"
        script.write_text(f'#!/bin/sh\n{before}\nexec "{windows.ZIG}" "$@"\n')
        script.chmod(0o755)
        return f"--toolchain={self.folder}"

    def content(self):
        return {file: file.is_file() and file.read_bytes() for file in self.output.rglob("*")}

    @contextlib.contextmanager
    def unchanged(self):
        before = self.content()
        yield
        assert self.content() == before
        assert list(self.temporary.iterdir()) == []


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path)


def restore_signals():
    for number in (signal.SIGINT, signal.SIGHUP):  # a shell's background job inherits them as ignored
        signal.signal(number, signal.SIG_DFL)


def interrupt(process, number, is_ready):
    while not is_ready():
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(number)
    process.communicate(timeout=120)
    assert process.returncode == -number


FROM_PYTHON = "import sys, ingot; ingot.compile(*sys.argv[1:3], toolchain=sys.argv[3].split('=')[1])"
CALLERS = {
    "compile": lambda model, output: [EXECUTABLE, "compile", model, "-o", output],
    "tune": lambda model, output: [EXECUTABLE, "compile", model, "-o", output, "--tune", "--dim=rows=1"],
    "run": lambda model, output: [EXECUTABLE, "run", model],
    "python": lambda model, output: [sys.executable, "-c", FROM_PYTHON, model, output],
}


@pytest.mark.parametrize(
    ("caller", "number"),
    [("compile", signal.SIGTERM), ("compile", signal.SIGHUP), *((caller, signal.SIGINT) for caller in CALLERS)],
)
def test_a_signal_ends_the_children_and_then_the_compiler(scene, caller, number):
    started = scene.folder / "started"
    stuck = scene.toolchain(f'echo $$ >> "{started}"; exec /bin/sleep 600')
    with scene.unchanged():
        command = CALLERS[caller](scene.model, scene.output / "product.so")
        process = scene.launch(*command, stuck, preexec_fn=restore_signals)
        interrupt(process, number, lambda: started.exists() and started.read_text())
    assert not any(Path("/proc", child).exists() for child in started.read_text().split())


def is_running(process_id):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return "State:\tZ" not in Path("/proc", process_id, "status").read_text()
    return False


def test_a_kill_ends_the_children_and_the_next_compile_removes_the_folder(scene):
    started = scene.folder / "started"
    stuck = scene.toolchain(f'echo $$ >> "{started}"; exec /bin/sleep 60')
    process = scene.start(stuck)
    while not (started.exists() and started.read_text()):
        assert process.poll() is None
        time.sleep(0.01)
    (folder,) = scene.temporary.iterdir()
    kept = shutil.copytree(folder, scene.temporary / "ingot-kept-by-the-user")
    assert scene.start().wait() == 0
    assert folder.exists(), "its process is alive"

    process.kill()
    process.communicate()
    deadline = time.monotonic() + 20
    while any(map(is_running, started.read_text().split())):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert scene.start().wait() == 0
    assert list(scene.temporary.iterdir()) == [kept]


def test_the_model_that_a_killed_python_saved_is_removed(scene):
    script = "import os, sys, ingot, onnx; ingot._compile._execute = lambda *_: os._exit(1)\n"
    assert scene.launch(
        sys.executable, "-c", script + "ingot.compile(onnx.load(sys.argv[1]), 'a.so')", scene.model
    ).wait()
    assert list(scene.temporary.glob("*/model.onnx"))
    assert scene.start().wait() == 0
    assert list(scene.temporary.iterdir()) == []


def test_a_signal_ends_a_benchmark_of_a_model_at_once(scene):
    with scene.unchanged():
        process = scene.launch(EXECUTABLE, "bench", scene.model, "--seconds=600", preexec_fn=restore_signals)
        interrupt(process, signal.SIGINT, lambda: "newer.so (deleted)" in Path(f"/proc/{process.pid}/maps").read_text())


def test_a_toolchain_that_cannot_start(scene):
    flag = scene.toolchain("")
    (scene.folder / "zig").chmod(0o644)
    scene.fails("zig': Permission denied", flag)


def test_a_toolchain_that_dies(scene):
    scene.fails("clang was ended by signal 9", scene.toolchain("kill -9 $$"))


@pytest.mark.parametrize(("limit", "message"), [(1000, "File too large"), (20_000, "disk space")])
def test_a_full_disk(scene, limit, message):
    """A limit on the size of files fails the same writes: the compiler's own, or else the toolchain's."""
    scene.fails(message, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))


def test_no_file_appears_unless_all_can(scene):
    (scene.output / "product.h").unlink()
    (scene.output / "product.h").mkdir()
    scene.fails("product.h': it is a folder")


def test_the_output_folder_is_checked_before_the_model_is_read(scene):
    scene.model.write_text("not a model")
    scene.fails("does not exist; create it first", output="missing/product.so")
    scene.output.chmod(0o555)
    as_an_ordinary_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    scene.fails("Permission denied", prefix=as_an_ordinary_user)


def test_compiles_to_one_output_and_one_cache_at_once(scene, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE_DIR", str(scene.folder / "cache"))
    earlier = ingot.load(scene.output / "product.so")
    for process in [scene.start(), scene.start()]:
        assert process.communicate()[1] == ""
    x = graphs.whole(9, 64)
    np.testing.assert_array_equal(earlier.run({"x": x})[0], x @ matrix(1))
    fresh = shutil.copy(scene.output / "product.so", scene.folder / "fresh.so")
    np.testing.assert_array_equal(ingot.load(fresh).run({"x": x})[0], x @ matrix(2))
    assert {file.suffix for file in scene.output.iterdir()} == {".so", ".h", ".cmake", ".onnx"}
    assert (scene.folder / "cache").stat().st_mode & 0o077 == 0

    entries = list((scene.folder / "cache").glob("objects-1/*/file"))
    assert entries
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:-9])
    with scene.unchanged():
        assert scene.start().communicate()[1] == ""
