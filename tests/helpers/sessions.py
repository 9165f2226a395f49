"""Sessions of the stock ONNX Runtime with Ingot as their provider."""

import re

import graphs
import numpy as np
import onnx
import onnxruntime
import onnxruntime_ep_ingot

NAME = "IngotExecutionProvider"
CACHE = graphs.new_folder()


def session(source, options=None, config=None, alone=True, threads=2):
    """`source` is a model or a path. Unless `alone` is false, a node that Ingot does not take is an error."""
    onnxruntime_ep_ingot.register()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = threads, 1
    for key, text in {"session.disable_cpu_ep_fallback": int(alone), **(config or {})}.items():
        settings.add_session_config_entry(key, str(text))
    source = source.SerializeToString() if isinstance(source, onnx.ModelProto) else source
    options = {"cache_dir": CACHE, **(options or {})}
    if tuple(map(int, onnxruntime.__version__.split(".")[:2])) >= (1, 25):
        return onnxruntime.InferenceSession(source, settings, providers=[NAME], provider_options=[options])
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == NAME]
    settings.add_provider_for_devices(devices, {key: str(text) for key, text in options.items()})
    return onnxruntime.InferenceSession(source, settings)


def check(source, *all_feeds, **arguments):
    """Compares with ONNX Runtime's own kernels, and returns the session."""
    made = session(source, **arguments)
    for feeds in all_feeds:
        graphs.assert_same(made.run(None, feeds), graphs.reference(source, feeds))
    return made


def logged(capfd):
    """The provider's lines since the last call. They are complete once the session has run."""
    return "\n".join(re.findall(rf"{NAME}\] (.*)", capfd.readouterr().err))


def layer(seed=0, rows="rows"):
    nodes = [graphs.node("MatMul", "x w", "product"), graphs.node("Relu", "product", "y")]
    inputs, outputs = [graphs.value("x", [rows, 32])], [graphs.value("y", [rows, 48])]
    return graphs.model(nodes, inputs, outputs, {"w": graphs.whole(32, 48, seed=seed)})


def layer_feeds(rows=3):
    return {"x": graphs.whole(rows, 32)}


def saved(source, folder, name="model.onnx"):
    onnx.save(source, folder / name)
    return folder / name


def split_model():
    """Ingot lacks Microsoft's Inverse."""
    nodes = [
        graphs.node("MatMul", "x w", "product"),
        graphs.node("Add", "product diagonal", "square"),
        graphs.node("Inverse", "square", "inverse", domain="com.microsoft", name="invert"),
        graphs.node("Mul", "inverse product", "y"),
    ]
    constants = {"w": graphs.random(32, 3), "diagonal": 100 * np.eye(3, dtype="float32")}
    source = graphs.model(nodes, layer_feeds(), [graphs.value("y", [3, 3])], constants)
    source.opset_import.add(domain="com.microsoft", version=1)
    return source
