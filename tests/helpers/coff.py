"""Building Windows objects and libraries from a few lines of source, and asking `ingot symbols` about them."""

import functools
import hashlib
import json
import os
import sys
import tempfile
import zipfile
from pathlib import Path

from ingot._paths import EXECUTABLE
from windows import MINGW, TOOLS, ZIG, run

PROCESSORS = {"x86": "i686", "x64": "x86_64", "arm64": "aarch64"}
WINE_DLLS = next(Path("/usr/lib").glob("*/wine/x86_64-windows"))
WHEELS = {
    "numpy": ("2.2.6", "e8213002e427c69c45a52bbd94163084025f533a55a59d6f9c5b820774ef3303"),
    "onnxruntime": ("1.20.1", "8508887eb1c5f9537a4071768723ec7c30c28eb2518a00d0adcd32c89dea3221"),
}


@functools.cache
def from_wheel(package, pattern):
    """A file that MSVC built, from a Windows wheel that is fetched once into the user's cache folder."""
    version, digest = WHEELS[package]
    wheel = TOOLS / "wheels" / f"{package}-{version}-cp311-cp311-win_amd64.whl"
    wheel.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=wheel.parent) as scratch:
        if not wheel.exists():
            choice = ("--platform", "win_amd64", "--python-version", "3.11", "--only-binary", ":all:", "--no-deps")
            run(sys.executable, "-m", "pip", "download", *choice, "-d", scratch, f"{package}=={version}")
            os.replace(Path(scratch, wheel.name), wheel)
        assert hashlib.sha256(wheel.read_bytes()).hexdigest() == digest, f"delete {wheel}, and run the test again"
        with zipfile.ZipFile(wheel) as archive:
            (member,) = (name for name in archive.namelist() if Path(name).match(pattern))
            file = wheel.with_suffix("") / Path(member).name
            file.parent.mkdir(exist_ok=True)
            os.replace(archive.extract(member, scratch), file)
    return file


def symbols(*arguments, **options):
    return run(EXECUTABLE, "symbols", *arguments, **options)


def refusal(*arguments, status=1):
    done = symbols(*arguments, check=False)
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    return done.stderr


def listed(file):
    return json.loads(symbols("list", "--json", file).stdout)["files"][0]["symbols"]


def explained(*arguments):
    return json.loads(symbols("explain", "--json", *arguments).stdout)["findings"]


def exports_of(dll):
    return {symbol["name"]: symbol["kind"] for symbol in listed(dll) if symbol["role"] == "export"}


def written(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")
    return Path(name)


def msvc(name, source, *flags, machine="x64"):
    """Compiles `source`, in the language that `name` implies, for Microsoft's ABI."""
    output = Path(name).with_suffix(".obj")
    target = f"--target={PROCESSORS[machine]}-pc-windows-msvc"
    bare = ("-w", "-nostdinc", "-fno-stack-protector", "-fno-exceptions", "-fno-builtin")
    run(ZIG, "clang", target, *bare, *flags, "-c", written(name, source), "-o", output)
    return output


def gcc(name, source, *flags):
    output = Path(name).with_suffix(".o")
    run(f"{MINGW}-gcc-posix", "-w", *flags, "-c", written(name, source), "-o", output)
    return output


def static_library(name, *objects):
    Path(name).unlink(missing_ok=True)
    run(ZIG, "lld-link", "/lib", f"/out:{name}", *objects)
    return Path(name)


def dll(name, *arguments):
    """Links a DLL, and with it an import library if it exports anything."""
    run(ZIG, "lld-link", "/dll", "/noentry", "/nodefaultlib", f"/out:{name}", *arguments)
    return Path(name)


def link(*arguments, **options):
    """Links app.exe with lld-link. It starts at `main`, without a C runtime."""
    return run(
        ZIG, "lld-link", "/nodefaultlib", "/entry:main", "/subsystem:console", "/out:app.exe", *arguments, **options
    )


def gnu_link(*arguments, **options):
    return run(
        f"{MINGW}-gcc-posix",
        "-nostdlib",
        "-e",
        "main",
        "-o",
        "app.exe",
        "-Wl,--defsym=__main=main",
        *arguments,
        **options,
    )


def failed(linker, *arguments):
    """Saves the output of a link that must fail."""
    done = linker(*arguments, check=False)
    assert done.returncode != 0
    return written("link.log", done.stdout + done.stderr)
