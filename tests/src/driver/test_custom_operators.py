"""`--op`: the user's own C++ inside the library."""

import ingot
import numpy as np
import onnx
import pytest
from commands import command
from graphs import assert_same, build, load, model, node, random, value
from hosts import ROOT
from windows import ZIG

EXAMPLE = {"example::KeepLargeBoxes": ROOT / "examples/custom_operator/keep_large_boxes.cpp"}

POLYNOMIAL = """#include <stdint.h>
INGOT_SIGNATURE("float32[..., c], int64[c] -> "
                "float32[..., c]");

void compute(const Call& call, int64_t begin, int64_t end) {
    const i64 columns = call.input(0).size(-1);
    for (i64 index = begin * columns; index < end * columns; ++index) {
        float total = 0;
        for (const float coefficient : call.reals("coefficients")) {
            total = total * call.input(0).data<float>()[index] + coefficient;
        }
        total += call.input(1).data<i64>()[index % columns] * call.integer("gain", 7);
        call.output(0).data<float>()[index] = *call.text("finish", "") == 't' ? tanh(total) : total;
    }
}
"""


def keep_large(**attributes):
    keep = node("KeepLargeBoxes", "boxes", "kept areas", domain="example", name="sieve", **attributes)
    return model([keep, node("Sqrt", "areas", "sides")], [value("boxes", ["n", 4])], "kept sides")


def test_the_worked_example(tmp_path):
    loaded = load(keep_large(min_area=4.0), op=EXAMPLE)
    boxes = np.float32([[0, 0, 1, 1], [1, 1, 4, 4], [0, 0, 2, 2]])
    assert_same(loaded.run({"boxes": boxes}), [boxes[1:], np.float32([3, 2])])
    with pytest.raises(ingot.Error, match="node 'sieve': box 1 ends before it starts"):
        loaded.run({"boxes": np.float32([[0, 0, 1, 1], [5, 0, 1, 1]])})
    assert_same(loaded.run({"boxes": boxes[:1]}), [boxes[:0], np.float32([])])
    for target, file in (("windows-x64", "model.dll"), ("linux-arm64", "model.a")):
        library = ingot.compile(keep_large(), tmp_path / file, target=target, cpu="baseline", op=EXAMPLE)
        assert ingot.inspect(library)["models"][0]["layers"][0]["kernel"] == "custom.shape"


def test_attributes_any_rank_and_threads(tmp_path):
    (tmp_path / "polynomial.cpp").write_text(POLYNOMIAL, encoding="utf-8-sig", newline="\r\n")
    nodes = [
        node("Polynomial", "x shift", "y", domain="my", coefficients=[1.0, 0.0, -2.0], gain=0, finish="tanh"),
        node("Polynomial", "x shift", "z", domain="my", coefficients=[3.0, 1.0]),
    ]
    source = model(nodes, [value("x", [2, "n", 3]), value("shift", ["c"], np.int64)], "y z")
    loaded = load(source, op={"my::Polynomial": tmp_path / "polynomial.cpp"})
    x, shift = random(2, 5000, 3), np.array([1, 2, 3])
    assert_same(loaded.run({"x": x, "shift": shift}), [np.tanh(x * x - 2), np.float32(3 * x + 1 + 7 * shift)])
    with pytest.raises(ingot.Error, match="axis 0 of input 1 is 2, but the operator's signature needs 3"):
        loaded.run({"x": x, "shift": shift[:2]})


def test_an_unknown_operator_points_to_the_option():
    with pytest.raises(ingot.Error, match=r"'example::KeepLargeBoxes'.*--op.*custom-operators\.md"):
        build(keep_large())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("INGOT_SIGNATURE", "// INGOT_SIGNATURE", "has no line like INGOT_SIGNATURE"),
        ("[n, 4] ->", "[n, 4 ->", "cannot understand its signature at '->"),
        ("float32[n", "float[n", "type 'float', which is none of"),
        ("float32[n", "int64[n", "input 0 is float32, but the operator's signature says int64"),
        ("float32[?]", "float32[m]", "no input in its signature has the size 'm'"),
        ("i64 kept = 0;", "i64 kept = nought;", r"broken.cpp:13:\d+: error: use of undeclared identifier 'nought'"),
        ("void compute", "void calculate", "no member named 'compute'"),
        ("void shape", "void sizes", "no member named 'shape'"),
        ("i64 kept = 0;", 'i64 kept = __builtin_strlen(call.text("a", ""));', "undefined symbol: strlen"),
    ],
)
def test_mistakes_in_the_file_are_the_users(tmp_path, old, new, message):
    [(name, path)] = EXAMPLE.items()
    (tmp_path / "broken.cpp").write_text(path.read_text().replace(old, new))
    with pytest.raises(ingot.Error, match=message) as refusal:
        build(keep_large(), op={name: tmp_path / "broken.cpp"})
    assert "bug" not in str(refusal.value).replace(str(tmp_path), "")


def test_a_fault_in_ingots_own_code_is_not_the_users(tmp_path):
    """The toolchain spoils the model's schedule, as a bug in the code generator would."""
    (tmp_path / "zig").write_text(f"""#!/bin/sh
        for word; do case $word in *_schedule.cpp) echo planted_fault >> "$word";; esac; done
        exec "{ZIG}" "$@"
    """)
    (tmp_path / "zig").chmod(0o755)
    onnx.save(keep_large(), tmp_path / "net.onnx")
    [(name, path)] = EXAMPLE.items()
    flags = ("--cpu=baseline", f"--op={name}={path}", f"--toolchain={tmp_path}")
    done = command("compile", tmp_path / "net.onnx", "-o", tmp_path / "net.so", *flags, check=False)
    assert done.returncode == 3
    assert "planted_fault" in done.stderr
