"""Ingot as an execution provider of ONNX Runtime."""

import os
import threading
from pathlib import Path

__all__ = ["get_ep_name", "get_ep_names", "get_library_path", "register"]

_NAME = "IngotExecutionProvider"
_registering = threading.Lock()


def get_library_path() -> str:
    """The plugin, for `onnxruntime.register_execution_provider_library`."""
    name = "onnxruntime_ep_ingot.dll" if os.name == "nt" else "libonnxruntime_ep_ingot.so"
    return str(Path(__file__).absolute().with_name(name))


def get_ep_name() -> str:
    return _NAME


def get_ep_names() -> list[str]:
    return [_NAME]


def register() -> None:
    """Makes the provider known to ONNX Runtime in this process, unless it is already."""
    import onnxruntime

    if not hasattr(onnxruntime, "register_execution_provider_library"):
        raise RuntimeError(
            f"{_NAME} needs ONNX Runtime 1.23.1 or later, but this is {onnxruntime.__version__}; upgrade it"
        )
    with _registering:
        if all(device.ep_name != _NAME for device in onnxruntime.get_ep_devices()):
            onnxruntime.register_execution_provider_library(_NAME, get_library_path())
