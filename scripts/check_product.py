"""Installs a product as a user would, and runs the README's first screen with it, up to the output that it shows.

    python scripts/check_product.py PRODUCT

PRODUCT is the zip for Windows, or what pip takes: a wheel, the sdist, a folder or git+file://... All happens in a new
folder, with no compiler, CMake or Ninja on the PATH. The C program is compiled by the ziglang package.

On x64 Linux, Wine runs what is for Windows. On macOS and Arm Linux a library for that system stands for the DLL.
"""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
IS_WINDOWS = os.name == "nt"
NEEDS_WINE = (sys.platform, platform.machine()) == ("linux", "x86_64")


class Machine:
    """A folder to work in, and a new environment of Python."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        venv.create(folder / "venv", with_pip=True, symlinks=not IS_WINDOWS)
        self.programs = folder / "venv" / ("Scripts" if IS_WINDOWS else "bin")
        self.path = [self.programs]
        git = Path(shutil.which("git") or "git")
        if IS_WINDOWS:
            self.path += [Path(os.environ["SYSTEMROOT"], "System32"), git.parent]
        else:
            (self.programs / "git").symlink_to(git)

    def run(self, program: str | Path, *arguments: str) -> str:
        """Returns what it printed."""
        print("$", shlex.join([str(program), *arguments]), flush=True)
        names = os.environ.keys() - {"CC", "CXX", "PYTHONPATH", "INGOT_ZIGLANG"}
        environment = {name: os.environ[name] for name in names}
        if NEEDS_WINE and str(program).endswith(".exe"):  # which takes its PATH from the registry
            command = ["wine", str(self.folder / program), *arguments]
            environment |= {"WINEDEBUG": "-all"}
        else:
            environment["PATH"] = os.pathsep.join(map(str, self.path))
            found = shutil.which(program, path=os.pathsep.join(map(str, [*self.path, self.folder])))
            command = [found or str(self.folder / program), *arguments]
        # Wine's services would inherit a pipe, and keep it open.
        with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as file:
            status = subprocess.call(command, cwd=self.folder, env=environment, stdin=subprocess.DEVNULL, stdout=file)
            file.seek(0)
            print(output := file.read(), end="", flush=True)
        if status != 0:
            sys.exit(f"It ended with status {status}.")
        return output

    def pip_install(self, *requirements: str) -> None:
        self.run("python", "-m", "pip", "install", "--disable-pip-version-check", "--no-compile", *requirements)


def install(machine: Machine, product: str) -> str | Path:
    """Returns the program that `ingot` stands for."""
    if not product.endswith(".zip"):
        machine.pip_install(os.path.abspath(product) if os.path.exists(product) else product, "huggingface_hub")
        return "ingot"
    shutil.unpack_archive(product, machine.folder / "Program Files")
    machine.pip_install(*re.findall(r"ziglang==[\d.]+", (ROOT / "pyproject.toml").read_text())[:1], "huggingface_hub")
    return next(machine.folder.glob("Program Files/*/bin/ingot.exe"))


def first_screen() -> list[tuple[str, str]]:
    """The language and the text of each block of code."""
    text = (ROOT / "README.md").read_text(encoding="utf-8").partition("\n## ")[0]
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def for_this_system(words: list[str]) -> list[str]:
    if IS_WINDOWS or NEEDS_WINE:
        return words
    suffix = ".dylib" if sys.platform == "darwin" else ".so"
    return [re.sub(r"\.(dll|lib)$", suffix, word) for word in words]


def c_compiler(folder: Path) -> list[str]:
    command = ["python", "-m", "ziglang", "cc", "-O2", "-s"]
    if NEEDS_WINE:
        return [*command, "--target=x86_64-windows-gnu"]
    return command if IS_WINDOWS else [*command, f"-Wl,-rpath,{folder}"]


def check(product: str, folder: Path) -> None:
    machine = Machine(folder)
    programs: dict[str, list[str]] = {"ingot": [str(install(machine, product))], "gcc": c_compiler(folder)}
    output = ""
    for language, text in first_screen():
        if language == "c":  # its first line is a comment with its name
            (folder / text.split()[1]).write_text(text, encoding="utf-8")
        elif language == "sh":
            for words in filter(None, (shlex.split(line, comments=True) for line in text.splitlines())):
                output = machine.run(*programs.get(words[0], words[:1]), *for_this_system(words[1:]))
        elif output == text:
            return
        else:
            sys.exit(f"The README says that it prints:\n{text}")
    sys.exit("The README's first screen shows no output to compare with.")


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory(prefix="ingot-product-", ignore_cleanup_errors=True) as temporary:
        check(sys.argv[1], Path(temporary))
