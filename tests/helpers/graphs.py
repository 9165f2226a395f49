"""Building small ONNX models, and comparing Ingot with ONNX Runtime on them."""

import os
import tempfile
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["INGOT_WARNINGS"] = "1"  # a warning in the runtime, a kernel or generated code fails the compile

import ingot
import numpy as np
import onnx
import onnxruntime


def random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def whole(*shape, seed=0):
    """Small whole numbers, whose sums and products are exact in any order."""
    return np.random.default_rng([seed, *shape]).integers(-3, 4, shape).astype(np.float32)


def node(op, inputs, outputs, **attributes):
    """Names come as a list, or in one string with spaces between them."""
    inputs, outputs = (names.split() if isinstance(names, str) else names for names in (inputs, outputs))
    return onnx.helper.make_node(op, inputs, outputs, **attributes)


def value(name, shape, dtype=np.float32):
    return onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def graph(nodes, inputs, outputs, constants=None):
    """`inputs` is a list of `value`s, or feeds whose shapes become fixed. `outputs` may be a string of names."""
    if isinstance(inputs, dict):
        inputs = [value(name, array.shape, array.dtype) for name, array in inputs.items()]
    if isinstance(outputs, str):
        outputs = [onnx.ValueInfoProto(name=name) for name in outputs.split()]
    weights = [onnx.numpy_helper.from_array(np.asarray(data), name) for name, data in (constants or {}).items()]
    return onnx.helper.make_graph(nodes, "graph", inputs, outputs, weights)


def model(nodes, inputs, outputs, constants=None, opset=18):
    opsets = [onnx.helper.make_opsetid("", opset)]
    return onnx.helper.make_model(graph(nodes, inputs, outputs, constants), opset_imports=opsets, ir_version=10)


_FOLDER = tempfile.TemporaryDirectory(prefix="ingot-tests-")


def new_folder():
    return Path(tempfile.mkdtemp(dir=_FOLDER.name))


def build(source, cpu="native", **options):
    """The path of a new library. One instruction set compiles in a third of the time of all three."""
    return ingot.compile(source, new_folder() / "model.so", cpu=cpu, **options)


def load(source, threads=2, **options):
    return ingot.load(build(source, **options), threads=threads)


def reference(source, feeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(source.SerializeToString(), options).run(None, feeds)


def assert_same(got, wanted, tolerance=1e-5):
    """Types, shapes, integers and non-finite values must be equal; the tolerance is a share of the largest value."""
    assert [(array.dtype, array.shape) for array in got] == [(array.dtype, array.shape) for array in wanted]
    for ours, theirs in zip(got, wanted, strict=True):
        if theirs.dtype.kind == "f":
            largest = float(np.abs(theirs[np.isfinite(theirs)]).max(initial=0))
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * largest)
        else:
            np.testing.assert_array_equal(ours, theirs)


def check(source, *all_feeds, tolerance=1e-5, **options):
    """Compiles once, and compares with ONNX Runtime on each of the feeds. Returns the library's path."""
    library = build(source, **options)
    loaded = ingot.load(library, threads=2)
    for feeds in all_feeds:
        assert_same(loaded.run(feeds), reference(source, feeds), tolerance)
    return library


def kernels(library):
    """The kernel of each layer, in order."""
    return [layer["kernel"] for layer in ingot.inspect(library)["models"][0]["layers"]]
