"""What OpenCL allows a driver and PoCL does not do, through tests/programs/strict_opencl.c."""

import functools
import os
import pickle
import sys
from pathlib import Path

import gpus
from graphs import assert_same, build, model, new_folder, node, reference, value, whole
from hosts import PROGRAMS, ROOT
from windows import run

RUN = """
import pickle, sys, ingot
library, all_feeds = pickle.load(open(sys.argv[1], "rb"))
try:
    with ingot.load(library, threads=1, device="opencl") as model:
        results = [model.run(feeds) for feeds in all_feeds]
except ingot.Error as error:
    results = str(error)
pickle.dump(results, open(sys.argv[1], "wb"))
"""


@functools.cache
def strict_loader():
    """Its folder. The real loader is there too, under a name of the same length."""
    folder = new_folder()
    real = Path(run("gcc", "-print-file-name=libOpenCL.so.1").stdout.strip()).read_bytes()
    (folder / "libRealCL.so.1").write_bytes(real.replace(b"libOpenCL.so.1", b"libRealCL.so.1"))
    flags = ("-shared", "-fPIC", "-Wall", "-Werror", f"-I{ROOT / 'include'}", "-Wl,--no-as-needed", "libRealCL.so.1")
    run("gcc", PROGRAMS / "strict_opencl.c", *flags, "-o", "libOpenCL.so.1", cwd=folder)
    return folder


def results(library, *all_feeds, largest_buffer=1 << 40, device_bytes=1 << 40):
    """The outputs of each run, or the message of the first error."""
    messages = new_folder() / "messages"
    messages.write_bytes(pickle.dumps((library, all_feeds)))
    settings = {"LD_LIBRARY_PATH": strict_loader(), "LARGEST_BUFFER": largest_buffer, "DEVICE_BYTES": device_bytes}
    environment = os.environ | gpus.TWO_OPENCL_DEVICES | {name: str(text) for name, text in settings.items()}
    run(sys.executable, "-c", RUN, messages, env=environment)
    return pickle.loads(messages.read_bytes())


def products(rows):
    """Each tensor of 64 rows has 16 KiB, and so has each weight. Up to four are alive at once."""
    nodes = [node("MatMul", f"{source} w{name}", name) for source, name in ("xa", "ab", "bc", "cd")]
    nodes += [node("Sum", "a b c d", "sum"), node("MatMul", "sum wa", "y")]
    weights = {f"w{name}": whole(64, 64, seed=seed) for seed, name in enumerate("abcd")}
    return model(nodes, [value("x", [rows, 64])], "y", weights)


def test_weights_and_arena_may_each_be_larger_than_a_buffer():
    library, feeds = build(products(64), device="opencl"), {"x": whole(64, 64)}
    for largest in 17_000, 40_000:
        assert_same(results(library, feeds, largest_buffer=largest)[0], reference(products(64), feeds))
    assert "allows 16000 bytes in one buffer, but a tensor needs" in results(library, largest_buffer=16_000)


def test_idle_blocks_make_room_although_the_driver_allocates_late():
    """A block serves only tensors of at least half its size, so the second run needs new ones."""
    library = build(products("rows"), device="opencl")
    large, small = {"x": whole(4096, 64)}, {"x": whole(1024, 64)}
    fitting = (
        size
        for size in range(3 << 20, 9 << 20, 1 << 20)
        if not isinstance(results(library, large, device_bytes=size + 99_000), str)
    )
    got = results(library, large, small, device_bytes=next(fitting) + 99_000)
    assert not isinstance(got, str), got
    assert_same(got[1], reference(products("rows"), small))


def test_a_huge_arena_is_cleared_in_pieces():
    assert results(build(products(3 << 20), device="opencl")) == []
