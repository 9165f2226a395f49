import runpy

import numpy as np
import pytest
from graphs import check, kernels, model, node, random
from hosts import ROOT

BENCHMARK = ROOT / "benchmarks" / "large_graph.py"


def test_every_block_of_a_deep_encoder_is_seven_launches():
    source = runpy.run_path(str(BENCHMARK))["large_model"](3000)
    feeds = {"x": random(2, 21, 32), "mask": np.zeros((2, 1, 1, 21), np.float32)}
    block = ["normalize", "matmul", "attention", "matmul", "normalize", "matmul", "matmul"]
    blocks = sum(one.op_type == "Softmax" for one in source.graph.node)
    assert [kernel.split(".")[0] for kernel in kernels(check(source, feeds, tolerance=1e-4))] == block * blocks


@pytest.mark.parametrize(("shape", "rounds"), [((6, 8), 200), ((601, 803), 6)])
def test_long_chain_of_views_whose_indices_do_not_simplify(shape, rounds):
    nodes = []
    for k in range(rounds):
        nodes += [node("Transpose", f"v{k}", f"t{k}"), node("Slice", f"t{k} back end first back", f"s{k}")]
        nodes += [node("Reshape", f"s{k} shape", f"v{k + 1}")]
    feeds = {"v0": random(*shape)}
    constants = {"back": [-1], "end": [-9999], "first": [0], "shape": shape}
    check(model(nodes, feeds, f"v{rounds}", constants), feeds, tolerance=0)
