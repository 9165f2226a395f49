"""`--weights`, `--tune` and `--tuning`."""

import json

import ingot
import ml_dtypes
import numpy as np
import onnx
import pytest
from commands import command, refusal
from graphs import assert_same, build, check, kernels, model, node, random, reference, value
from sample_models import convolution


def rounded(weights, kind, column_axis):
    if kind != "int8":
        return weights.astype(np.float16 if kind == "f16" else ml_dtypes.bfloat16).astype(np.float32)
    others = tuple(axis for axis in range(weights.ndim) if axis != column_axis)
    scale = np.abs(weights).max(others, keepdims=True) / np.float32(127)
    return np.round(weights / scale) * scale


@pytest.mark.parametrize("kind", ["f16", "bf16", "int8"])
def test_narrow_weights_give_the_answer_of_rounded_weights(kind):
    nodes = [
        node("MatMul", "x dense", "y"),
        node("MatMul", "x tiny", "t"),
        node("Conv", "image taps", "z", pads=[1, 1, 1, 1], strides=[2, 2], group=2),
    ]
    inputs = [value("x", ["rows", 300]), value("image", [1, 80, 9, 9])]
    weights = {"dense": random(300, 70), "tiny": random(300, 9) * np.float32(2e-5), "taps": random(36, 40, 3, 3)}
    library = build(model(nodes, inputs, "y t z", weights), weights=kind, cpu="baseline,native")
    assert {f"matmul.tiled.{kind}", f"conv.staged.{kind}"} <= set(kernels(library))

    twin = model(
        nodes, inputs, "y t z", {name: rounded(data, kind, int(data.ndim == 2)) for name, data in weights.items()}
    )
    for instruction_set in ("baseline", None):
        loaded = ingot.load(library, threads=2, instruction_set=instruction_set)
        for rows in (1, 50):
            feeds = {"x": random(rows, 300), "image": random(1, 80, 9, 9)}
            assert_same(loaded.run(feeds), reference(twin, feeds), 3e-6)


def test_weights_that_do_not_fit_stay_wide():
    feeds, weights = {"x": random(3, 40)}, random(40, 40) * np.float32(1e5)
    assert kernels(check(model([node("MatMul", "x w", "y")], feeds, "y", {"w": weights}), feeds, weights="f16")) == [
        "matmul.tiled"
    ]


SHAPE = "conv 1x20x20x32 weights 32x32x3x3 strides 1x1 dilations 1x1"
FEEDS = {"x": random(1, 32, 20, 20)}


def test_tuning_writes_a_record_that_replays_to_the_same_bytes(tmp_path):
    tuned = ingot.compile(convolution(), tmp_path / "model.so", cpu="native", tune=True)
    record = tmp_path / "model.so.tuning.json"
    assert list(json.loads(record.read_text())["layers"]) == [SHAPE]
    assert check(convolution(), FEEDS, tolerance=3e-5, tuning=record).read_bytes() == tuned.read_bytes()


@pytest.mark.parametrize(("tile", "kernel"), [(0, "conv.staged"), (2, "conv.winograd2x2"), (6, "conv.winograd6x6")])
def test_a_record_of_version_1_decides_the_method(tmp_path, tile, kernel):
    record = tmp_path / "record.json"
    record.write_text(
        json.dumps({"ingot_tuning_version": 1, "layers": {SHAPE: {"winograd_tile": tile, "block_percent": 10}}})
    )
    assert kernel in kernels(check(convolution(), FEEDS, tolerance=3e-5, tuning=record))


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("[1, 2", "not a tuning record"),
        ('{"ingot_tuning_version": 1, "layers": []}', "not a tuning record"),
        ('{"ingot_tuning_version": 3, "layers": {}}', "version 3"),
        ('{"ingot_tuning_version": 1, "layers": {"a": {"winograd_tile": 3}}}', "winograd_tile must be"),
        ('{"ingot_tuning_version": 1, "layers": {"a": {"winograd_tile": 2.5}}}', "must be a whole number"),
        ('{"ingot_tuning_version": 1, "layers": {"a": {"block_percent": 3e108}}}', "must be a whole number"),
        ('{"ingot_tuning_version": 1e99, "layers": {}}', "must be a whole number"),
    ],
)
def test_a_bad_record_is_refused(tmp_path, content, complaint):
    (tmp_path / "record.json").write_text(content)
    with pytest.raises(ingot.Error, match=f"record.json.*{complaint}"):
        build(convolution(), tuning=tmp_path / "record.json")


def test_a_record_says_how_many_layers_it_matched_and_must_match_one(tmp_path):
    record = tmp_path / "record.json"
    record.write_text(json.dumps({"ingot_tuning_version": 1, "layers": {SHAPE: {}}}))
    source = convolution()
    source.graph.node.append(node("Conv", "y w", "z", strides=[2, 2]))
    source.graph.output[0].name = "z"
    onnx.save(source, tmp_path / "two.onnx")
    flags = ("-o", tmp_path / "net.so", "--cpu=baseline", "--tuning", record)
    assert "matched 1 of 2 layers" in command("compile", tmp_path / "two.onnx", *flags).stderr
    (tmp_path / "net.so").unlink()
    onnx.save(convolution(21), tmp_path / "other.onnx")
    assert "record.json' matches 0 of the model's 1 layers" in refusal("compile", tmp_path / "other.onnx", *flags)
    assert not (tmp_path / "net.so").exists()
    assert "matched 0 of 1" in command("compile", tmp_path / "other.onnx", *flags, "--tuning-may-miss").stderr


def test_tuning_never_guesses_a_dynamic_size():
    with pytest.raises(ingot.Error, match=r"'x' has a dynamic size.*--tune-input"):
        build(convolution("height"), tune=True)
