"""Exporting a `torch.nn.Module` for `ingot.compile`. Ingot never imports torch unless the caller has."""

import importlib.util
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

from ingot._error import Error


class Module(Protocol):
    """What tells a `torch.nn.Module` from the other things that `compile` takes."""

    def modules(self) -> Any: ...


def is_module(model: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(model, torch.nn.Module)


def export(module: Any, example_inputs: Any, dynamic_shapes: Any, path: Path) -> Path:
    """Writes the module, as it is in evaluation mode, to `path` and perhaps a data file beside it."""
    if example_inputs is None:
        raise Error("a torch module needs example_inputs: a tensor, a tuple of arguments, or a dictionary of keywords")
    if importlib.util.find_spec("onnxscript") is None:
        raise Error("PyTorch's exporter needs onnxscript; install it with `pip install onnxscript`")
    if isinstance(example_inputs, Mapping):
        arguments, keywords = (), dict(example_inputs)
    else:
        arguments, keywords = (
            tuple(example_inputs) if isinstance(example_inputs, tuple | list) else (example_inputs,),
            {},
        )
    modes = [(part, part.training) for part in module.modules()]
    try:
        sys.modules["torch"].onnx.export(
            module.eval(), arguments, path, kwargs=keywords, dynamic_shapes=dynamic_shapes, dynamo=True, verbose=False
        )
    except Exception as error:  # whatever the module's own code raises comes through
        raise Error(f"PyTorch cannot export the module: {error}") from error
    finally:
        for part, training in modes:
            part.training = training
    return path
