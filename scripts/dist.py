"""Builds the sdist, from it a wheel for each platform, and for Windows a zip that needs no Python, on one machine.

    python scripts/dist.py [--provider] FOLDER [PLATFORM...]

With --provider it builds the wheels of the ONNX Runtime plugin instead, for Linux and Windows.
"""

import os
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from scikit_build_core.build import build_sdist, build_wheel

ROOT = Path(__file__).resolve().parents[1]
PROVIDER = ROOT / "packages" / "onnxruntime-ep-ingot"
WORK = ROOT / "build" / "dist"

# They name the oldest releases of the systems, for which cmake/Zig.cmake builds.
TAGS = {
    "linux-x64": "manylinux_2_28_x86_64",
    "linux-arm64": "manylinux_2_28_aarch64",
    "windows-x64": "win_amd64",
    "windows-arm64": "win_arm64",
    "macos-x64": "macosx_13_0_x86_64",
    "macos-arm64": "macosx_13_0_arm64",
}

# What the zip takes from the two wheels: how the paths start there, and how they start in the zip.
FROM_INGOT = {"ingot/bin/": "bin/", "ingot/include/": "include/", "ingot/cmake/": "cmake/", "licenses/": "licenses/"}
# Clang, LLD and ar read nothing but zig.exe. The linker for macOS reads the description of libSystem, in a folder that
# it knows by std.zig.
NEEDED_OF_ZIG = ["ziglang/zig.exe", "ziglang/lib/libc/darwin/", "ziglang/lib/std/std.zig"]
FROM_ZIGLANG = {"licenses/": "licenses/"} | {path: path for path in NEEDED_OF_ZIG}


def make_source(platform: str, destination: Path) -> Path:
    """Makes the sdist and unpacks it, so that the wheels prove it to be whole. It is the same for any platform."""
    os.chdir(ROOT)
    shutil.rmtree(ROOT / "build" / "sdist", ignore_errors=True)
    name = build_sdist(str(destination), {"cmake.define.INGOT_PLATFORM": platform})  # for which zig prepares libc++
    shutil.rmtree(WORK, ignore_errors=True)
    shutil.unpack_archive(destination / name, WORK)
    return WORK / name.removesuffix(".tar.gz")


def make_wheel(project: Path, platform: str, destination: Path) -> Path:
    os.chdir(project)
    settings: dict[str, str | list[str]] = {
        "build-dir": str(WORK / ("provider" if project == PROVIDER else "compiler") / platform),
        "cmake.define.INGOT_PLATFORM": platform,
        "wheel.tags": f"py3-none-{TAGS[platform]}",
    }
    return destination / build_wheel(str(destination), settings)


def fetch_ziglang(platform: str) -> Path:
    folder = WORK / "ziglang" / platform
    flags = ["--quiet", "--no-deps", "--only-binary=:all:", f"--platform={TAGS[platform]}", f"--dest={folder}"]
    subprocess.run([sys.executable, "-m", "pip", "download", *flags, f"ziglang=={version('ziglang')}"], check=True)
    return next(folder.glob("*.whl"))


def chosen_files(wheel: Path, places: dict[str, str]) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(wheel) as archive:
        files = {name.rpartition(".dist-info/")[2]: name for name in archive.namelist() if not name.endswith("/")}
        for start, place in places.items():
            names = sorted(name for name in files if name.startswith(start))
            if not names:
                sys.exit(f"{wheel.name} has no {start}")
            for name in names:
                yield place + name.removeprefix(start), archive.read(files[name])


def make_zip(wheel: Path, platform: str) -> Path:
    stem = f"ingot-{wheel.name.split('-')[1]}-{platform}"
    files = [*chosen_files(wheel, FROM_INGOT), *chosen_files(fetch_ziglang(platform), FROM_ZIGLANG)]
    with zipfile.ZipFile(path := wheel.with_name(f"{stem}.zip"), "w") as archive:
        for name, content in files:
            archive.writestr(zipfile.ZipInfo(f"{stem}/{name}"), content, zipfile.ZIP_DEFLATED)
    return path


def main(arguments: list[str]) -> None:
    is_provider = arguments[:1] == ["--provider"]
    arguments = arguments[is_provider:]
    platforms = [name for name in TAGS if not (is_provider and name.startswith("macos"))]
    if not arguments or not set(arguments[1:]) <= set(platforms):
        sys.exit(f"usage: dist.py [--provider] FOLDER [{'|'.join(platforms)}]...")
    os.environ.pop("CXX", None)  # it would take the place of zig
    destination = Path(arguments[0]).absolute()
    platforms = arguments[1:] or platforms
    project = PROVIDER if is_provider else make_source(platforms[0], destination)
    for platform in platforms:
        wheel = make_wheel(project, platform, destination)
        if platform.startswith("windows") and not is_provider:
            print(make_zip(wheel, platform))


if __name__ == "__main__":
    main(sys.argv[1:])
