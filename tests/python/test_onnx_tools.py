"""`ingot.backend`, `ingot.verify`, torch modules in `ingot.compile`, and the page of operators."""

from pathlib import Path

import ingot
import ingot.backend
import numpy as np
import pytest
from graphs import assert_same, model, node, random, value

ROOT = Path(__file__).parents[2]


def test_backend_takes_lists_and_dictionaries():
    a, b = random(3), random(3, seed=1)
    prepared = ingot.backend.prepare(model([node("Sub", "a b", "y")], {"a": a, "b": b}, "y"))
    assert_same(prepared.run([a, b]), [a - b])
    assert_same([prepared.run({"b": a, "a": b})["y"]], [b - a])
    with pytest.raises(ingot.Error, match="but 1 were given"):
        prepared.run(a)
    assert not ingot.backend.supports_device("CUDA")


def test_backend_runs_one_node_in_the_chosen_opset():
    got = ingot.backend.run_node(node("Softmax", "x", "y"), [np.zeros((1, 2, 2), np.float32)], opset_version=11)
    assert_same(got, [np.full((1, 2, 2), 0.25, np.float32)])


def test_verify_names_the_first_node_that_diverges():
    """Erf is the only step that rounds differently, so with no tolerance it is the one to be found."""
    ops = ["Neg", "Abs", "Neg", "Neg", "Erf", "Neg", "Abs", "Neg"]
    nodes = [node(op, f"x{k}", f"x{k + 1}", name=f"step{k}") for k, op in enumerate(ops)]
    source, feeds = model(nodes, [value("x0", ["n"])], "x8"), {"x0": random(4000)}
    assert ingot.verify(source, feeds)
    found = ingot.verify(source, feeds, tolerance=0)
    assert not found
    assert (found.node, found.operator, found.value) == ("step4", "Erf", "x5")
    assert str(found).startswith("node 'step4' (Erf) diverges from ONNX Runtime: 'x5' differs in ")
    assert [output.name for output in source.graph.output] == ["x8"]


def test_verify_lets_no_large_value_excuse_the_rest():
    """bfloat16 weights put an error of a few thousandths into every row."""
    x, weights = random(40, 64), random(64, 32)
    x[:39, 0], weights[0] = 1e9, 1
    source = model([node("MatMul", "x w", "y")], {"x": x}, "y", {"w": weights})
    assert ingot.verify(source, {"x": x})
    found = ingot.verify(source, {"x": x}, weights="bf16")
    assert not found
    assert "at [39, " in found.difference


def test_verify_judges_a_sum_that_cancels_by_its_terms():
    nodes = [node("Equal", "mask one", "valid"), node("Where", "valid x one", "kept")]
    nodes += [node("Conv", "kept w", "sums", pads=[1] * 4), node("Relu", "sums", "y"), node("Sigmoid", "sums", "z")]
    feeds = {"x": random(1, 32, 40, 40), "mask": np.float32(random(1, 1, 40, 40) > -1)}
    assert ingot.verify(model(nodes, feeds, "y z", {"w": random(32, 32, 3, 3), "one": np.float32(1)}), feeds)


def test_verify_needs_a_readable_model(tmp_path):
    with pytest.raises(ingot.Error, match=r"cannot read .*absent\.onnx"):
        ingot.verify(tmp_path / "absent.onnx", {})


def test_torch_module_is_exported_in_evaluation_mode(tmp_path):
    import torch  # only here, because it takes seconds

    module = torch.nn.Sequential(torch.nn.Linear(6, 4), torch.nn.Dropout(), torch.nn.Tanh())
    with pytest.raises(ingot.Error, match="example_inputs"):
        ingot.compile(module, tmp_path / "net.so")
    options = {"example_inputs": torch.zeros(2, 6), "dynamic_shapes": ({0: "batch"},), "cpu": "native"}
    loaded = ingot.load(ingot.compile(module, tmp_path / "net.so", **options))
    assert module.training and module[1].training
    wanted = module.eval()(torch.from_numpy(random(5, 6))).detach().numpy()
    assert_same(loaded.run({"input": random(5, 6)}), [wanted])
