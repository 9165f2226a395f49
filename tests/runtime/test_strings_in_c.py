"""Strings and maps as C and C++ programs see them."""

import graphs
import ingot
import numpy as np
import pytest
from commands import STRICT
from graphs import node, value
from hosts import PROGRAMS, ROOT, WINDOWS, WINDOWS32
from windows import mingw, run

PRINTED = [
    "5:Oslo! 1:! 4:a\0b! ",
    "2:no 3:yes ",
    "0.75",
    "1:! 3:ab! ",
    "input 's' has NULL data in string 0",
    *["input 's' is not UTF-8 in string 0; convert it"] * 2,
    "input 's' has 2 GB of text or more; give it in parts",
    "input 's' must be string, not float32",
    "output 'y' has no keys: no ZipMap makes it",
]


@pytest.mark.parametrize("system", ["linux", "windows", "windows32"])
def test_strings_and_keys(tmp_path, system):
    nodes = [node("StringConcat", "s mark", "y")]
    nodes += [node("ZipMap", "x", "maps", domain="ai.onnx.ml", classlabels_strings=["no", "yes"])]
    inputs = [value("s", ["n"], object), value("x", [1, 2])]
    source = graphs.model(nodes, inputs, "y maps", {"mark": np.array("!", object)}, opset=20)
    source.opset_import.add(domain="ai.onnx.ml", version=1)
    flags = ("-std=c++17", *STRICT, f"-I{ROOT / 'include'}", PROGRAMS / "strings.cpp")
    if host := {"windows": WINDOWS, "windows32": WINDOWS32}.get(system):
        library = ingot.compile(source, tmp_path / "model.dll", cpu="baseline", target=host.target)
        done = host.run(mingw(tmp_path / "program.exe", *flags, bits=host.bits), library)
    else:
        run("clang++-22", *flags, "-fsanitize=address,undefined", "-rdynamic", "-ldl", "-o", tmp_path / "program.exe")
        done = run(tmp_path / "program.exe", graphs.build(source, cpu="baseline", sanitize="address"))
    assert done.stdout.splitlines() == PRINTED
