"""What is particular to targets with 32-bit pointers. The other tests of targets run on them too."""

import ingot
import numpy as np
import onnx
import pytest
from graphs import model, new_folder, node, value
from hosts import ARMV7, PROGRAMS, ROOT, WINDOWS32, product_library
from windows import MINGW32, run

each_host = pytest.mark.parametrize("host", [WINDOWS32, ARMV7], ids=lambda host: host.name)


def library_for(host, source, **options):
    return ingot.compile(source, new_folder() / f"net.{host.extension}", target=host.target, cpu="native", **options)


@pytest.mark.parametrize("triple", [None, "i686-pc-windows-msvc", "armv7a-linux-gnueabihf", "wasm32"])
def test_the_structures_have_one_layout(triple):
    compiler = ("clang-22", f"--target={triple}", "-ffreestanding") if triple else (f"{MINGW32}-gcc-posix",)
    run(*compiler, "-fsyntax-only", f"-I{ROOT / 'include'}", PROGRAMS / "layout_32.c")


def numbers_of_every_length(dtype, seed):
    """With those just beside a tie of float32, which rounding twice gets wrong."""
    generator = np.random.default_rng(seed)
    width = 8 * dtype().itemsize
    noise = generator.integers(0, 2**64, 3000, np.uint64) >> generator.integers(64 - width, 64, 3000, np.uint64)
    ties = [(1 << top) + (1 << top - 24) + beside for top in range(25, width) for beside in (-1, 0, 1)]
    numbers = np.concatenate([noise, np.array(ties, np.uint64)]).astype(dtype)
    return generator.permutation(np.concatenate([numbers, -numbers]))


@each_host
def test_long_integers_divide_and_convert_exactly(host):
    nodes, feeds, wanted = [], {}, {}
    for dtype in np.int64, np.uint64, np.int32, np.uint32:
        name, code = dtype.__name__, onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        a, b = numbers_of_every_length(dtype, 1), numbers_of_every_length(dtype, 2)
        b[(b == 0) | (b + 1 == 0)] = 3
        feeds |= {f"a_{name}": a, f"b_{name}": b}
        nodes += [node("Div", f"a_{name} b_{name}", f"q_{name}"), node("Mod", f"a_{name} b_{name}", f"r_{name}")]
        wanted |= {f"q_{name}": (a - np.fmod(a, b)) // b, f"r_{name}": a % b}
        for real, real_code in (np.float32, onnx.TensorProto.FLOAT), (np.float64, onnx.TensorProto.DOUBLE):
            both = f"{name}_{real.__name__}"
            feeds[both] = a.astype(real) * real(0.7)
            nodes += [node("Cast", f"a_{name}", f"to_{both}", to=real_code), node("Cast", both, f"of_{both}", to=code)]
            wanted |= {f"to_{both}": a.astype(real), f"of_{both}": feeds[both].astype(dtype)}
    library = library_for(host, model(nodes, feeds, " ".join(wanted)))
    for name, got in zip(wanted, host.infer(library, feeds.values(), wanted.values())[0], strict=True):
        np.testing.assert_array_equal(got, wanted[name], name)


@each_host
def test_a_tensor_that_the_data_makes_too_large_is_an_error(host):
    source = model([node("Range", "zero count one", "y")], {"count": np.array(0)}, "y", {"zero": 0, "one": 1})
    library, like = library_for(host, source), [np.arange(5)]
    np.testing.assert_array_equal(host.infer(library, [np.array(5)], like)[0], like)
    for count in 2**28, 2**29 + 5, 2**32 + 5:
        with pytest.raises(AssertionError, match=rf"status 3:\sout of memory: a tensor needs {8 * count} bytes"):
            host.infer(library, [np.array(count)], like)


@each_host
def test_draws_without_a_seed_differ_between_runs(host):
    library = library_for(host, model([node("RandomUniformLike", "x", "y")], [value("x", [8])], "y"))
    first, second = (host.infer(library, [np.zeros(8, np.float32)], [np.zeros(8, np.float32)])[0] for _ in range(2))
    assert not np.array_equal(first, second)


def test_a_32_bit_elf_file_is_told_from_one_that_is_cut_short(tmp_path):
    library = product_library("linux-armv7", "so")
    assert ingot.inspect(library)["target"] == "linux-armv7"
    with pytest.raises(ingot.Error, match="it is for 32-bit programs"):
        ingot.load(library)
    (tmp_path / "cut.so").write_bytes(library.read_bytes()[:-2000])
    with pytest.raises(ingot.Error, match="truncated"):
        ingot.inspect(tmp_path / "cut.so")


def test_what_cannot_run_is_refused_when_compiling():
    nodes = [node("MatMul", "x w", "wide"), node("Softmax", "wide", "shares"), node("MatMul", "shares v", "y")]
    constants = {"w": np.ones((2, 4096), np.float32), "v": np.ones((4096, 2), np.float32)}
    source = model(nodes, [value("x", [2**18 + 1, 2])], "y", constants)
    with pytest.raises(ingot.Error, match="a library for windows-x86 has 2 GiB for both"):
        library_for(WINDOWS32, source, optimize=False)
    with pytest.raises(ingot.Error, match="linux-armv7 runs only on the CPU"):
        library_for(ARMV7, source, device="opencl")
