"""ONNX's node tests, in the forms that exported models have: with constant operands, and with dynamic sizes."""

import copy

import numpy as np
import onnx
import pytest
from node_tests import BATCH_COUNT, FAILING, as_numpy, cases, problems_with_cases


def with_constants(case, first):
    """The tensors among the inputs from `first` on become weights."""
    (inputs, outputs), graph = case.data_sets[0], case.model.graph
    kept = []
    for position, (port, item) in enumerate(list(zip(graph.input, inputs, strict=True))):
        if position >= first and port.type.HasField("tensor_type"):
            graph.initializer.append(onnx.numpy_helper.from_array(as_numpy(item), port.name))
            graph.input.remove(port)
        else:
            kept.append(item)
    case.data_sets = [(kept, outputs)]


def with_dynamic_sizes(case):
    """Integers keep the size of their last axis, since it may decide a rank."""
    for port, item in zip(case.model.graph.input, case.data_sets[0][0], strict=True):
        sizes = port.type.tensor_type.shape.dim if port.type.HasField("tensor_type") else []
        is_integer = sizes and np.issubdtype(as_numpy(item).dtype, np.integer)
        for axis, size in enumerate(sizes[:-1] if is_integer else sizes):
            size.dim_param = f"{port.name}_{axis}"


VARIANTS = {
    "all constant": lambda case: with_constants(case, 0),
    "constant operands": lambda case: with_constants(case, 1),
    "dynamic": with_dynamic_sizes,
}


@pytest.mark.parametrize("batch", range(BATCH_COUNT))
@pytest.mark.parametrize("variant", VARIANTS)
def test_variant(variant, batch):
    passing = [case for name, case in cases().items() if name not in FAILING]
    group = copy.deepcopy(passing[len(passing) * batch // BATCH_COUNT : len(passing) * (batch + 1) // BATCH_COUNT])
    for case in group:
        VARIANTS[variant](case)
    problems = problems_with_cases(group)
    assert not problems, "\n".join(f"{name}: {' '.join(problem.split())[:300]}" for name, problem in problems.items())
