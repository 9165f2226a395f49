"""`ingot.load`, over the C API."""

import ctypes
import os
import threading
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ingot import _abi
from ingot._error import Error
from ingot._values import Port, read_port, read_value, write_value

__all__ = ["Model", "Port", "load"]


class Model:
    """A loaded library with one instance of its model."""

    def __init__(self, path: str | os.PathLike[str], threads: int, device: str, instruction_set: str | None) -> None:
        try:
            self._library = ctypes.CDLL(str(Path(path).absolute()))
            entry = self._library.ingot_library
        except (OSError, AttributeError) as error:
            raise Error(f"cannot load {os.fspath(path)!r} as an Ingot library: {error}") from None
        entry.restype = ctypes.POINTER(_abi.LibraryInfo)
        self._api = entry(_abi.VERSION).contents.models[0]
        about = self._api.model().contents
        self._input_dtypes = [port.dtype for port in about.inputs[: about.input_count]]
        self.inputs = [read_port(port) for port in about.inputs[: about.input_count]]
        self.outputs = [read_port(port) for port in about.outputs[: about.output_count]]

        wanted = ctypes.create_string_buffer((instruction_set or "").encode())
        setting = _abi.Setting(b"instruction_set", ctypes.addressof(wanted))
        options = _abi.Options(threads, device.encode(), ctypes.pointer(setting), 1 if instruction_set else 0)
        self._instance, error = ctypes.c_void_p(), _abi.Error()
        if self._api.create(options, self._instance, error):
            raise Error(error.message.decode(errors="replace"))
        self._lock = threading.Lock()
        weakref.finalize(self, self._api.destroy, self._instance)

    def run(self, feeds: Mapping[str, Any]) -> list[Any]:
        """Run on one array for each input's name. The outputs come in the graph's order, and are the caller's."""
        names = [port.name for port in self.inputs]
        if feeds.keys() != set(names):
            raise Error(f"the model's inputs are {names}, but {list(feeds)} were given")
        inputs, outputs, error = (_abi.Value * len(names))(), (_abi.Value * len(self.outputs))(), _abi.Error()
        keep_alive: list[Any] = []
        for value, port, dtype in zip(inputs, self.inputs, self._input_dtypes, strict=True):
            write_value(value, feeds[port.name], port, dtype, keep_alive)
        with self._lock:
            if self._api.run_values(self._instance, inputs, len(inputs), outputs, len(outputs), None, 0, error):
                raise Error(error.message.decode(errors="replace"))
            return [read_value(value, port) for value, port in zip(outputs, self.outputs, strict=True)]


def load(
    path: str | os.PathLike[str], threads: int = 0, device: str = "cpu", instruction_set: str | None = None
) -> Model:
    """Load a compiled library. `threads=0` uses all usable cores."""
    return Model(path, threads, device, instruction_set)
