"""Ingot as an `onnx.backend.base.Backend`. The module itself can stand for the class, as ONNX's test runner expects."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from ingot._error import Error
from ingot._temporary import compile_and_load

__all__ = ["Backend", "BackendRep", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]


class BackendRep(base.BackendRep):
    """A compiled model."""

    def __init__(self, model: onnx.ModelProto, threads: int, options: Mapping[str, Any]) -> None:
        self.model = compile_and_load(model, threads, options)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` is a dictionary, a list in the model's order, or the only array. Outputs are also found by name."""
        names = [port.name for port in self.model.inputs]
        if not isinstance(inputs, Mapping):
            listed = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(listed) != len(names):
                raise Error(f"the model's inputs are {names}, but {len(listed)} were given")
            inputs = dict(zip(names, listed, strict=True))
        outputs = base.namedtupledict("Outputs", [port.name for port in self.model.outputs])
        return outputs(*self.model.run(inputs))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.split(":")[0].upper() == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """Takes `threads` and the keywords of `ingot.compile`. The library is for this processor only."""
        if not cls.supports_device(device):
            raise Error(f"ingot.backend runs on the CPU, not on {device!r}; use ingot.compile for other devices")
        threads = kwargs.pop("threads", 0)
        for tolerance in ("rtol", "atol"):  # ONNX's test runner passes its own settings along
            kwargs.pop(tolerance, None)
        return BackendRep(model, threads, kwargs)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype, tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node on an array for each input that it names, in the newest opset or in `opset_version`."""
        names = [name for name in node.input if name]
        if len(inputs) != len(names):
            raise Error(f"the node's inputs are {names}, but {len(inputs)} were given")
        feeds = {name: np.asarray(given) for name, given in zip(names, inputs, strict=True)}
        declared = [
            onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in feeds.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        opset = onnx.helper.make_opsetid("", kwargs.pop("opset_version", onnx.defs.onnx_opset_version()))
        model = onnx.helper.make_model(onnx.helper.make_graph([node], "node", declared, outputs), opset_imports=[opset])
        return cls.prepare(model, device, **kwargs).run(feeds)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
