"""Running the node tests of the onnx package, several in one model."""

import functools
import warnings

import ingot
import ingot.backend
import numpy as np
import onnx
from hosts import ROOT, new_folder
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

LIST = ROOT / "tests/src/onnx/operators/failing_node_tests.txt"
FAILING = dict(line.split(": ", 1) for line in LIST.read_text().splitlines() if line and not line.startswith("#"))
BATCH_COUNT = 48

# What a failure must say, by words in its reason.
SIGNS = {
    "ImageDecoder": "it cannot decode WebP, JPEG 2000",
    "ceil_mode": "Not equal to tolerance",
    "NumPy's generator": "Not equal to tolerance",
}


@functools.cache
def cases():
    """Making them takes seconds, so it waits until a test needs them."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return {case.name: case for case in sorted(load_model_tests(kind="node"), key=lambda case: case.name)}


def as_numpy(item):
    if isinstance(item, onnx.TensorProto):
        return onnx.numpy_helper.to_array(item)
    return np.asarray(item) if isinstance(item, np.generic) else item


def compare(case, got, wanted):
    """Sequences are opened here, because ONNX's runner cannot compare an item of rank 0."""
    if isinstance(wanted, list | tuple):
        assert isinstance(got, list) and len(got) == len(wanted)
        for pair in zip(got, wanted, strict=True):
            compare(case, *pair)
    else:
        # The suite's absolute tolerance of 1e-7 is below the rounding of a float32 sum in another order.
        Runner.assert_similar_outputs([as_numpy(wanted)], [got], case.rtol, max(case.atol, 1e-6))


def as_function(case):
    """A function keeps its own names and opset, whatever model calls it."""
    graph = case.model.graph
    weights = [onnx.helper.make_node("Constant", [], [weight.name], value=weight) for weight in graph.initializer]
    inputs, outputs = ([port.name for port in ports] for ports in (graph.input, graph.output))
    return onnx.helper.make_function(
        "case", case.name, inputs, outputs, [*weights, *graph.node], case.model.opset_import
    )


def side_by_side(group):
    """One model that holds all of the group's. That takes a fraction of the time of compiling each."""
    whole = onnx.helper.make_model(onnx.GraphProto(), functions=map(as_function, group))
    for case in group:
        call = whole.graph.node.add(op_type=case.name, domain="case")
        for own, ports, names in [
            (case.model.graph.input, whole.graph.input, call.input),
            (case.model.graph.output, whole.graph.output, call.output),
        ]:
            for port in own:
                names.append(f"{case.name}/{port.name}")
                ports.add(name=names[-1], type=port.type)
                for size in ports[-1].type.tensor_type.shape.dim:
                    if size.dim_param:
                        size.dim_param = f"{case.name}/{size.dim_param}"
    return whole


def has_plain_ports(case):
    """Whether a `Host` can carry its inputs and outputs: tensors of NumPy's own numbers."""
    arrays = [as_numpy(item) for side in case.data_sets[0] for item in side]
    ports = [*case.model.graph.input, *case.model.graph.output]
    return all(port.type.tensor_type.HasField("shape") for port in ports) and all(
        isinstance(array, np.ndarray) and array.dtype.isbuiltin == 1 and array.dtype.kind in "biuf" for array in arrays
    )


def problems_with(names, host=None):
    return problems_with_cases([cases()[name] for name in names], host)


def outputs_of(model, data, host):
    inputs, wanted = ([as_numpy(item) for pair in data for item in pair[side]] for side in (0, 1))
    if host is None:
        return ingot.backend.prepare(model, threads=2).run(inputs)
    library = ingot.compile(model, new_folder() / f"libcases.{host.extension}", target=host.target, cpu="native")
    return host.infer(library, inputs, wanted)[0]


def problems_with_cases(group, host=None):
    """What goes wrong, by the name of the test."""
    data = [only for case in group for (only,) in [case.data_sets]]
    try:
        results = iter(outputs_of(side_by_side(group) if group[1:] else group[0].model, data, host))
    except ingot.Error as error:
        if half := len(group) // 2:
            return problems_with_cases(group[:half], host) | problems_with_cases(group[half:], host)
        return {group[0].name: str(error)}
    problems = {}
    for case, (_, outputs) in zip(group, data, strict=True):
        got = [next(results) for _ in case.model.graph.output]
        try:
            compare(case, got, outputs)
        except AssertionError as error:
            problems[case.name] = str(error)
    return problems
