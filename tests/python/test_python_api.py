"""The Python package: arrays as they come, errors, reloading, threads and processes."""

import ctypes
import multiprocessing
import pickle
import re
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing.shared_memory import SharedMemory
from pathlib import Path

import ingot
import numpy as np
import pytest
from commands import DIGITS, INGOT, digits_library, seven
from graphs import assert_same, build, check, load, model, node, random, value, whole
from windows import run


def adding(amount):
    """x + amount, of any size, and the square of a fixed y."""
    nodes = [node("Add", "x amount", "sum"), node("Mul", "y y", "square")]
    return model(nodes, [value("x", ["rows", None]), value("y", [2])], "sum square", {"amount": np.float32(amount)})


X, Y = whole(3, 4), whole(2)


class Foreign:
    """Another library's tensor, which offers nothing but DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.fixture(scope="module")
def adder():
    return ingot.load(build(adding(1)), threads=2)


def test_description(adder):
    assert [(port.name, port.dtype, port.shape) for port in adder.inputs] == [
        ("x", np.float32, ("rows", None)),
        ("y", np.float32, (2,)),
    ]
    assert (adder.name, adder.threads, adder.device) == ("model", 2, "cpu")


def test_keywords_mirror_the_flags(tmp_path):
    options = {"target": "windows-x64", "name": "net", "cpu": ["baseline", "avx2"], "emit_source": tmp_path / "source"}
    described = ingot.inspect(ingot.compile(adding(1), tmp_path / "-a.dll", shape={"x": (5, 6)}, **options))
    assert (described["target"], described["instruction_sets"]) == ("windows-x64", ["baseline", "avx2"])
    assert (described["models"][0]["name"], described["models"][0]["inputs"][0]["shape"]) == ("net", [5, 6])
    assert list((tmp_path / "source").glob("*.cpp"))
    assert ingot.load(build(adding(1), dim={"rows": 7})).inputs[0].shape == (7, None)


def test_dynamic_batch_height_and_width_on_one_instance():
    nodes = [node("Conv", "x w", "c", pads=[1] * 4), node("Relu", "c", "r"), node("GlobalAveragePool", "r", "y")]
    source = model(nodes, [value("x", ["batch", 3, "height", "width"])], "r y", {"w": random(8, 3, 3, 3)})
    check(
        source,
        *({"x": random(batch, 3, height, width)} for batch, height, width in [(1, 9, 7), (3, 30, 41), (2, 1, 1)]),
    )


def test_arrays_as_they_come(adder):
    read_only = X.copy()
    read_only.flags.writeable = False
    unaligned = np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1).reshape(X.shape)
    for x in X, read_only, X, X.T, X[::2, ::-1], X.astype(">f4"), X, unaligned, X[:0], np.broadcast_to(X[0], (2, 4)):
        assert_same(adder.run({"x": x, "y": Y}), [np.float32(x + 1), Y * Y], tolerance=0)
    assert_same(adder.run({"x": Foreign(X), "y": Y}), [X + 1, Y * Y], tolerance=0)


def test_outputs_are_the_callers_to_keep():
    with ingot.load(build(adding(1))) as loaded:
        first = loaded.run({"x": X, "y": Y})
        loaded.run({"x": -X, "y": Y + 9})
    assert_same(first, [X + 1, Y * Y], tolerance=0)
    assert str(loaded.path) not in Path("/proc/self/maps").read_text()
    with pytest.raises(ingot.Error, match="closed"):
        loaded.run({"x": X, "y": Y})


def test_out_is_written_in_place(adder):
    total, square = np.zeros_like(X), np.zeros_like(Y)
    results = adder.run({"x": X, "y": Y}, out={"sum": total})
    assert results[0] is total
    assert_same(results, [X + 1, Y * Y], tolerance=0)
    adder.run({"x": -X, "y": Y}, out=[None, Foreign(square)])
    assert_same([total, square], [X + 1, Y * Y], tolerance=0)


def test_shared_memory_is_read_and_written_without_a_copy():
    def private_bytes():
        return int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0]) * 1024

    loaded = ingot.load(build(model([node("Neg", "x", "y")], [value("x", ["n"])], "y")))
    memory = SharedMemory(create=True, size=32 << 20)
    memory.unlink()
    x, y = np.ndarray((2, 4 << 20), np.float32, memory.buf)
    x[:] = 3
    before = private_bytes()
    loaded.run({"x": x}, out=[y])
    assert private_bytes() - before < y.nbytes / 4
    assert (y == -3).all()


def test_out_may_overlap_an_input():
    square = np.arange(90_000, dtype=np.float32).reshape(300, 300)
    wanted = [square.T.copy(), -square]
    source = model([node("Transpose", "x", "y"), node("Neg", "x", "z")], {"x": square}, "y z")
    assert_same(ingot.load(build(source)).run({"x": square}, out={"y": square}), wanted, tolerance=0)


@pytest.mark.parametrize(
    ("feeds", "out", "words"),
    [
        ({"x": X}, None, "inputs are"),
        ({"x": X, "y": Y, "z": Y}, None, "'z'"),
        ([X, Y], None, "dictionary"),
        ({"x": np.float64(X), "y": Y}, None, "float64"),
        ({"x": Y, "y": Y}, None, "2 axes"),
        ({"x": X, "y": X[0]}, None, "axis 0"),
        ({"x": [[1], [2, 3]], "y": Y}, None, "'x'"),
        ({"x": None, "y": Y}, None, "'x'"),
        ({"x": X, "y": Y}, {"difference": X}, "keys"),
        ({"x": X, "y": Y}, [X], "an item for each"),
        ({"x": X, "y": Y}, {"sum": np.zeros((4, 3), np.float32)}, "shape"),
        ({"x": X, "y": Y}, {"sum": np.zeros((4, 3), np.float32).T}, "contiguous"),
        ({"x": X, "y": Y}, {"sum": np.zeros((3, 4))}, "float32"),
        ({"x": X, "y": Y}, {"square": np.frombuffer(bytes(8), np.float32)}, "writable"),
    ],
)
def test_a_bad_run_is_an_error_and_the_model_stays_usable(adder, feeds, out, words):
    with pytest.raises(ingot.Error, match=words):
        adder.run(feeds, out=out)
    assert_same(adder.run({"x": X, "y": Y}), [X + 1, Y * Y], tolerance=0)


def test_every_failure_to_load_or_compile_is_an_error(adder, tmp_path):
    (tmp_path / "cut.so").write_bytes(adder.path.read_bytes()[:6000])
    libc = re.search(r"/\S*/libc\.so\.6", Path("/proc/self/maps").read_text())[0]
    for words, action in {
        "No such file": lambda: ingot.load(tmp_path / "absent.so"),
        "ingot.compile": lambda: ingot.load(DIGITS),
        "truncated": lambda: ingot.load(tmp_path / "cut.so"),
        "which system": lambda: ingot.load(digits_library("digits.dll")),
        "not made by Ingot": lambda: ingot.load(libc),
        "must be a path": lambda: ingot.load(None),
        "threads is -1": lambda: ingot.load(adder.path, threads=-1),
        "threads must": lambda: ingot.load(adder.path, threads=2**32 + 1),
        "not '2'": lambda: ingot.load(adder.path, threads="2"),
        "abacus": lambda: ingot.load(adder.path, device="abacus"),
        "z80": lambda: ingot.load(adder.path, instruction_set="z80"),
        "model=: model": lambda: ingot.load(adder.path, model="decoder"),
        "absent.onnx": lambda: ingot.compile(tmp_path / "absent.onnx", tmp_path / "a.so"),
        "not int": lambda: ingot.compile(3, tmp_path / "a.so"),
        "dictionary": lambda: ingot.compile(DIGITS, tmp_path / "a.so", shape=(1, 2)),
        "null": lambda: ingot.compile(DIGITS, "a\0.so"),
        "holds no model": lambda: ingot.inspect(INGOT),
    }.items():
        with pytest.raises(ingot.Error, match=words):
            action()


def test_loading_a_path_again_gives_the_new_model(tmp_path):
    path = tmp_path / "model.so"
    old = ingot.load(ingot.compile(adding(1), path, cpu="baseline"))
    by_plain_name = ctypes.CDLL(str(path))
    new = ingot.load(ingot.compile(adding(2), path, cpu="baseline"))
    assert by_plain_name.ingot_library
    assert_same([loaded.run({"x": X, "y": Y})[0] for loaded in (old, new)], [X + 1, X + 2], tolerance=0)


def test_threads_take_turns(adder):
    inputs = [whole(size, 500) for size in range(1, 65)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: adder.run({"x": x, "y": Y})[0], inputs))
    assert_same(results, [x + 1 for x in inputs], tolerance=0)


def test_a_model_pickles_as_its_path_and_options():
    loaded = ingot.load(digits_library("digits.so"), threads=3, instruction_set="baseline")
    copy = pickle.loads(pickle.dumps(loaded))
    assert (copy.path, copy.threads, copy.instruction_set) == (loaded.path, 3, "baseline")
    assert len(pickle.dumps(loaded)) < 200 + len(str(loaded.path))
    assert_same(copy.run({"image": seven()}), loaded.run({"image": seven()}), tolerance=0)


def add_in_shared_memory(loaded, memory):
    x, total = np.ndarray((2, *X.shape), np.float32, memory.buf)
    loaded.run({"x": x, "y": Y}, out={"sum": total})


def test_a_spawned_process_reads_and_writes_shared_memory(adder):
    memory = SharedMemory(create=True, size=2 * X.nbytes)
    try:
        memory.buf[: X.nbytes] = X.tobytes()
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(add_in_shared_memory, adder, memory).result()
        assert bytes(memory.buf[X.nbytes : 2 * X.nbytes]) == (X + 1).tobytes()
    finally:
        memory.unlink()


SHARED_KILOBYTES = """
import ingot, numpy, re, sys
model = ingot.load(sys.argv[1])
model.run({"x": numpy.ones((1, 1024), "float32")})
maps = [text for text in re.split(r"(?m)^(?=\\w+-\\w+ )", open("/proc/self/smaps").read()) if sys.argv[1] in text]
print(sum(map(int, re.findall(r"Shared_\\w+: +(\\d+)", "".join(maps)))))
"""


def test_processes_share_one_copy_of_the_weights():
    weights = random(1024, 2048)
    loaded = ingot.load(build(model([node("MatMul", "x w", "y")], [value("x", [1, 1024])], "y", {"w": weights})))
    loaded.run({"x": random(1, 1024)})
    assert 1024 * int(run(sys.executable, "-c", SHARED_KILOBYTES, loaded.path).stdout) >= weights.nbytes


def test_denormals_may_be_zero():
    library, x = build(adding(0)), np.full((1, 1), 1e-40, np.float32)
    results = [ingot.load(library, denormals=mode).run({"x": x, "y": Y * 1e-20})[1] for mode in ("keep", "zero")]
    assert [result.any() for result in results] == [True, False]


LIKE_WINDOWS = """
import os, shutil, sys, onnx, ingot.backend

def remove_unless_loaded(folder, remove=shutil.rmtree, **options):
    if os.fspath(folder) not in open("/proc/self/maps").read():
        remove(folder, **options)

shutil.rmtree = remove_unless_loaded
kept, dropped = (ingot.backend.prepare(onnx.load(sys.argv[1])) for _ in range(2))
folder = dropped.model.path.parent
del dropped
print(folder.exists(), kept.model.path.parent)
"""


def test_a_temporary_library_is_unloaded_before_its_folder_goes_even_at_exit():
    remains, at_exit = run(sys.executable, "-c", LIKE_WINDOWS, DIGITS).stdout.split()
    assert (remains, Path(at_exit).exists()) == ("False", False)


def test_results_stay_the_callers_while_sizes_and_destinations_change():
    loaded = load(model([node("Neg", "x", "y")], [value("x", [None, None])], "y"))
    feeds = [random(*shape, seed=seed) for seed, shape in enumerate([(2, 3)] * 4 + [(3, 2), (0, 2), (900, 90), (3, 2)])]
    results = []
    for turn, x in enumerate(feeds * 2):
        results += loaded.run({"x": x}, out=[np.empty_like(x)] if turn % 5 == 2 else None)
        if turn % 7 == 6:
            loaded.trim()
    loaded.close()
    assert_same(results, [-x for x in feeds * 2], tolerance=0)
