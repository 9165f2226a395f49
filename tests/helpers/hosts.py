"""The systems that a library can be run on here, and the C programs of tests/programs built for each."""

import functools
import platform
import tempfile
from dataclasses import dataclass
from pathlib import Path

import ingot
import numpy as np
import onnx
import windows
from graphs import model, node, value
from windows import run

ROOT = Path(__file__).parents[2]
PROGRAMS = ROOT / "tests" / "programs"
EXECUTABLE = Path(ingot.__file__).parent / "bin" / "ingot"
ARM_ROOT = Path("/usr/aarch64-linux-gnu")
ARMV7_ROOT = Path("/usr/arm-linux-gnueabihf")
_FOLDER = tempfile.TemporaryDirectory(prefix="ingot-hosts-")

assert platform.machine() == "x86_64", "these tests emulate the other systems from x86-64 Linux"


def new_folder():
    return Path(tempfile.mkdtemp(dir=_FOLDER.name))


def ingot_compile(*arguments, **options):
    return run(EXECUTABLE, "compile", *arguments, **options)


@dataclass(frozen=True)
class Host:
    name: str
    target: str
    extension: str = "so"
    sanitizer: str | None = None  # what its libraries must be compiled with
    bits: int = 64
    emulator_flags: tuple = ()

    def build(self, output, source, *arguments):
        flags = ("-O1", "-Wall", "-Werror", f"-I{ROOT / 'include'}", source)
        if self.target.startswith("windows"):
            return windows.mingw(f"{output}.exe", *flags, *arguments, bits=self.bits)
        if self.name == "armv7":
            run("clang-22", "--target=armv7a-linux-gnueabihf", "-fuse-ld=lld", *flags, *arguments, "-o", output)
        elif self.name == "arm64":
            clang = (windows.ZIG, "clang", "--target=aarch64-linux-gnu", "-nostdinc", "-fPIE", "-c")
            headers = ("-isystem", windows.ZIG.parent / "lib" / "include", "-isystem", ARM_ROOT / "include")
            run(*clang, *headers, *flags, *(word for word in arguments if str(word)[:2] == "-I"), "-o", f"{output}.o")
            libc = [ARM_ROOT / "lib" / name for name in ("Scrt1.o", "crti.o", "libc.so.6", "crtn.o")]
            archives = [word for word in arguments if str(word)[:2] != "-I"]
            loader = "--dynamic-linker=/lib/ld-linux-aarch64.so.1"
            run(windows.ZIG, "ld.lld", "-pie", loader, f"{output}.o", *archives, *libc, "-o", output)
        elif self.sanitizer:
            checks = {"address": "-fsanitize=address,undefined", "thread": "-fsanitize=thread"}[self.sanitizer]
            run("clang-22", checks, *flags, *arguments, "-rdynamic", "-o", output)
        else:
            compiler = "musl-gcc" if self.name == "musl" else "gcc"
            run(compiler, *flags, *arguments, "-rdynamic", "-pthread", "-ldl", "-o", output)
        return Path(output)

    @functools.cache  # noqa: B019 - the hosts are constants
    def program(self, name):
        return self.build(new_folder() / name, PROGRAMS / f"{name}.c")

    def run(self, program, *arguments, **options):
        if self.target.startswith("windows"):
            words = [windows.windows_path(word) if isinstance(word, Path) else word for word in arguments]
            return windows.wine(program, *words, bits=self.bits, **options)
        emulators = {"arm64": ("qemu-aarch64", "-L", ARM_ROOT), "nehalem": ("qemu-x86_64", "-cpu", "Nehalem")}
        emulators["armv7"] = ("qemu-arm", "-cpu", "cortex-a9", "-L", ARMV7_ROOT)  # it neither divides nor fuses
        return run(*emulators.get(self.name, ()), *self.emulator_flags, program, *arguments, **options)

    def infer(self, library, inputs, like):
        """Runs a library on a list of arrays. Returns outputs with the types and ranks of `like`, and the code used."""
        folder = new_folder()
        records = [np.array([*array.shape, array.nbytes], np.int64).tobytes() + array.tobytes() for array in inputs]
        (folder / "inputs").write_bytes(b"".join(records))
        done = self.run(self.program("run_library"), library, folder / "inputs", folder / "outputs")
        outputs = []
        with open(folder / "outputs", "rb") as file:
            for array in like:
                *shape, size = np.frombuffer(file.read(8 * array.ndim + 8), np.int64)
                outputs.append(np.frombuffer(file.read(size), array.dtype).reshape(shape))
        return outputs, done.stdout


LINUX = Host("linux", "linux-x64")
MUSL = Host("musl", "linux-x64")
NEHALEM = Host("nehalem", "linux-x64")
ARM64 = Host("arm64", "linux-arm64")
WINDOWS = Host("windows", "windows-x64", "dll")
WINDOWS32 = Host("windows32", "windows-x86", "dll", bits=32)
ARMV7 = Host("armv7", "linux-armv7", bits=32)
ADDRESS_SANITIZER = Host("asan", "linux-x64", sanitizer="address")
THREAD_SANITIZER = Host("tsan", "linux-x64", sanitizer="thread")


def matrix(scale=1):
    rows, columns = np.mgrid[:64, :64]
    return (scale * ((rows + 2 * columns) % 5 - 2)).astype(np.float32)


def save_product(path, scale=1):
    """The model that guest.c knows the answers of: `x @ matrix(scale)` and `x / 3`."""
    nodes = [node("MatMul", "x w", "product"), node("Div", "x three", "third")]
    constants = {"w": matrix(scale), "three": np.float32(3)}
    onnx.save(model(nodes, [value("x", ["rows", 64])], "product third", constants), path)
    return path


@functools.cache
def product_library(target, extension, scale=1, *flags):
    folder = new_folder()
    source = save_product(folder / "product.onnx", scale)
    ingot_compile(source, "-o", folder / f"product.{extension}", "--target", target, "--cpu", "native", *flags)
    return folder / f"product.{extension}"
