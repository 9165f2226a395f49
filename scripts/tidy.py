"""Run clang-tidy on all C and C++: `tidy.py BUILD [PATH...]`, where paths choose some of the files.

A file that passed is not checked again, in any clone, until it, a header that it includes, or the checks change.
"""

import functools
import hashlib
import importlib.metadata
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import onnx
import onnx.parser

TIDY = "clang-tidy-22"
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "ingot-dev", "tidy")
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)

VISION = "tools/vision/library"  # freestanding, like the runtime
HOSTED = ("-std=c++20", "-Isrc", "-I.")
# As src/toolchain compiles kernels/ and runtime/.
FREESTANDING = (
    "-xc++",
    "-std=c++20",
    "-ffreestanding",
    "-nostdinc",
    "-fno-exceptions",
    "-I.",
    "-Iruntime/freestanding",
)
LINUX, ARM = "--target=x86_64-linux-gnu", "--target=aarch64-linux-gnu"
WINDOWS = ("--target=x86_64-pc-windows-msvc", "-fno-ms-compatibility", "-fno-delayed-template-parsing")
SYSTEMS = ((LINUX,), (ARM,), ("--target=arm64-apple-macos11",), WINDOWS)
WASM = ("--target=wasm32", "-msimd128", "-matomics")
MINGW = "--target=x86_64-w64-mingw32"
BASELINE = ("-DINGOT_ISA=baseline", "-DINGOT_LANES=4")
AVX2 = (LINUX, "-DINGOT_ISA=avx2", "-DINGOT_LANES=8", "-march=x86-64-v3")
AVX512 = (LINUX, "-DINGOT_ISA=avx512", "-DINGOT_LANES=16", "-march=x86-64-v4")

CUDA = (LINUX, "-xcuda", "--cuda-device-only", "--cuda-gpu-arch=sm_80", "-nocudainc", "-nocudalib", "-DINGOT_ISA=cuda")
TWO_OUTPUTS = """<ir_version: 10, opset_import: ["": 18]>
    pair (float[1] x) => (float[1] y, float[1] z) { y = Neg(x) z = Abs(x) }"""
DECODER = """<ir_version: 10, opset_import: ["": 18]>
    decoder (int64[1, n] input_ids, int64[1, p] past) => (float[1, n, 1] logits, int64[1, t] present)
    <float[1, 1] table = {0}> { logits = Gather(table, input_ids) present = Concat<axis = 1>(past, input_ids) }"""


@dataclass(frozen=True)
class Unit:
    path: Path
    flags: tuple[str, ...]


@functools.cache
def text_of(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def files_in(folder: str, *patterns: str) -> list[Path]:
    return sorted(path for pattern in patterns for path in Path(folder).rglob(pattern))


def freestanding_units() -> Iterator[Unit]:
    runtimes = [Unit(Path("runtime/runtime_gpu.cpp"), (*FREESTANDING, *BASELINE, *system)) for system in SYSTEMS]
    for path in Path("runtime/runtime.cpp"), Path("runtime/runtime_language.cpp"):
        runtimes.append(Unit(path, (*FREESTANDING, *BASELINE, LINUX)))
        runtimes.append(Unit(path, (*FREESTANDING, *BASELINE, *WASM)))
    yield from runtimes
    in_runtime = {path for unit in runtimes for path in files_of(unit)}
    others = [path for path in files_in("runtime", "*.h", "*.cpp") if path not in in_runtime]
    others += [path for folder in ("contract", "kernels", VISION) for path in files_in(folder, "*.h", "*.cpp")]
    for path in others:
        if "__declspec" in text_of(path):
            yield Unit(path, (*FREESTANDING, *BASELINE, *WINDOWS))
            continue
        if path.is_relative_to("kernels/gpu"):
            yield Unit(path, (*FREESTANDING, *CUDA))
            continue
        has_variants = re.search(r"^#\s*if\b", text_of(path), re.MULTILINE)
        for variant in (AVX2, AVX512, (LINUX, *BASELINE), (ARM, *BASELINE)) if has_variants else (AVX2,):
            yield Unit(path, (*FREESTANDING, *variant))


@functools.cache
def mingw_flags() -> tuple[str, ...]:
    """Clang does not find the C++ library of Debian's MinGW by itself."""
    query = ["x86_64-w64-mingw32-g++-posix", "-print-file-name=include/c++"]
    headers = subprocess.check_output(query, encoding="utf-8").strip()
    return MINGW, f"-isystem{headers}", f"-isystem{headers}/x86_64-w64-mingw32", "-idirafter/usr/include"


def system_flags(path: Path) -> tuple[str, ...]:
    always_windows = re.search(r"^#include <windows\.h>", text_of(path).split("#if")[0], re.MULTILINE)
    return mingw_flags() if always_windows or "windows" in path.stem else ()


@functools.cache
def build_units(build: Path) -> list[Path]:
    """Files that join the sources as the build does, since most of the time goes into the standard headers."""
    units = []
    for entry in json.loads(text_of(build / "compile_commands.json")):
        if (joined := Path(entry["file"])).parent.name == "Unity":
            sources = [Path(os.path.relpath(name)) for name in INCLUDE.findall(text_of(joined))]
            lines = [f'#include "{path}"  // NOLINT(bugprone-suspicious-include)\n' for path in sources]
            units.append(build / "tidy" / f"{joined.parents[1].stem}-{joined.stem}.cpp")
            units[-1].write_text("".join(lines), encoding="utf-8")
    return units


def hosted_units(build: Path, model_headers: Path) -> Iterator[Unit]:
    onnxruntime = f"-idirafter{build}/provider/dependencies/include"
    flags: tuple[str, ...] = (*HOSTED, "-idirafter/usr/include/stb", onnxruntime)
    built = {path for unit in build_units(build) for path in files_of(Unit(unit, flags))}
    yield from (Unit(unit, flags) for unit in build_units(build))
    for path in (path for folder in ("src", "tools", "tests", "benchmarks") for path in files_in(folder, "*.cpp")):
        if path not in built and not path.is_relative_to(VISION) and not path.is_relative_to("tests/programs"):
            yield Unit(path, (*flags, *system_flags(path)))
    cuda_headers = importlib.metadata.distribution("nvidia-cuda-runtime").locate_file("nvidia/cu13/include")
    third_party = ("-isystem/usr/include/stb", f"-isystem{cuda_headers}", onnxruntime)
    for path in files_in("examples", "*.c", "*.cpp") + files_in("tests/programs", "*.c", "*.cpp"):
        if "INGOT_ISA" in text_of(path):
            yield Unit(path, (*FREESTANDING, *AVX2))
            continue
        if "\nINGOT_SIGNATURE" in text_of(path):
            yield Unit(path, (*FREESTANDING, *AVX2, "-include", str(model_headers / "custom_operator.h")))
            continue
        flags = ("-std=c11", "-D_GNU_SOURCE") if path.suffix == ".c" else ("-std=c++17",)
        yield Unit(path, (*flags, "-Iinclude", "-I.", *third_party, f"-I{model_headers}", *system_flags(path)))


def find_header(name: str, includer: Path, unit: Unit) -> Path | None:
    folders = [includer.parent, *(Path(flag[2:]) for flag in unit.flags if flag.startswith("-I"))]
    return next((Path(os.path.normpath(folder / name)) for folder in folders if (folder / name).is_file()), None)


@functools.cache
def checker() -> str:
    versions = [subprocess.check_output([tool, "--version"], encoding="utf-8") for tool in (TIDY, "c++")]
    return repr([versions, [text_of(path) for path in [Path(".clang-tidy"), *files_in("tests", ".clang-tidy")]]])


def files_of(unit: Unit) -> list[Path]:
    """The file, and those of the project that it may include."""
    files = [unit.path]
    for path in files:  # grows as includes are found
        headers = dict.fromkeys(find_header(name, path, unit) for name in INCLUDE.findall(text_of(path)))
        files += [header for header in headers if header and header not in files]
    return files


def fingerprint(unit: Unit) -> str:
    return hashlib.sha256(repr([checker(), unit, [text_of(path) for path in files_of(unit)]]).encode()).hexdigest()


def passes(unit: Unit) -> bool:
    record = PASSED / fingerprint(unit)
    if record.exists():
        return True
    command = [TIDY, "--quiet", str(unit.path), "--", "-w", *unit.flags]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
    if done.returncode == 0:
        record.touch()
    else:
        print(f"{' '.join(command)}\n{done.stdout}{done.stderr}", flush=True)
    return done.returncode == 0


def least_language_model(folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    onnx.save(onnx.parser.parse_model(DECODER), folder / "model.onnx")
    (folder / "tokenizer.json").write_text('{"model": {"type": "BPE", "vocab": {"a": 0}, "merges": []}}')
    return folder


def write_generated_headers(build: Path) -> Path:
    """What the examples and the tests' programs expect Ingot to have written."""
    folder = build / "tidy"
    folder.mkdir(exist_ok=True)
    ingot = [str(build / "site/ingot/bin/ingot"), "compile", "--cpu=baseline", "--no-optimize"]
    digits, pair = "examples/digits/digits.onnx", str(folder / "pair.onnx")
    onnx.save(onnx.parser.parse_model(TWO_OUTPUTS), pair)
    for name, model in {"digits": digits, "detector": digits, "embed": digits, "one": pair, "two": pair}.items():
        subprocess.check_output([*ingot, model, "-o", str(folder / f"{name}.so")])
    (folder / "labels.txt").write_text("\n".join("0123456789"))
    steps = ["--picture=image", f"--labels={folder / 'labels.txt'}"]
    subprocess.check_output([*ingot, digits, *steps, "-o", str(folder / "classifier.so")])
    subprocess.check_output([*ingot, str(least_language_model(folder / "talk")), "-o", str(folder / "talk.so")])
    usings = "".join(f"using namespace ingot{inner};\n" for inner in ("", "::INGOT_ISA", "::INGOT_ISA::custom"))
    (folder / "custom_operator.h").write_text(f'#include "kernels/general/custom.h"\n{usings}')
    return folder


def is_in(unit: Unit, place: Path) -> bool:
    return any(path.is_relative_to(place) for path in files_of(unit) if path == unit.path or path.suffix == ".cpp")


def main(build: Path, chosen: list[str]) -> int:
    model_headers = write_generated_headers(build)
    units = [*hosted_units(build, model_headers), *freestanding_units()]
    units = [unit for unit in units if not chosen or any(is_in(unit, Path(part)) for part in chosen)]
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = list(pool.map(passes, units)).count(False)
    print(f"clang-tidy: {failures} of {len(units)} units have findings")
    return 1 if failures or not units else 0


if __name__ == "__main__":
    os.chdir(Path(__file__).parent.parent)
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
