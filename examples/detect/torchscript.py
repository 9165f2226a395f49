"""Read the weights of a TorchScript file, which current PyTorch no longer loads. None of the file's code runs."""

import io
import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch

STORAGES = {
    "FloatStorage": torch.float32,
    "DoubleStorage": torch.float64,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}


class Module:
    """Stands for each scripted class, and only holds its attributes."""

    def __setstate__(self, state: object) -> None:
        self.attributes = state if isinstance(state, dict) else {}

    def tensors(self, prefix: str = "") -> dict[str, torch.Tensor]:
        found: dict[str, torch.Tensor] = {}
        for name, value in self.attributes.items():
            if isinstance(value, Module):
                found |= value.tensors(f"{prefix}{name}.")
            elif isinstance(value, torch.Tensor):
                found[prefix + name] = value
        return found


class Reader(pickle.Unpickler):
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive, self.root = archive, archive.namelist()[0].split("/")[0]
        super().__init__(io.BytesIO(archive.read(f"{self.root}/data.pkl")))

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("__torch__"):
            return Module
        if module == "torch" and name in STORAGES:
            return STORAGES[name]
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda storage, offset, shape, strides, *_: storage.as_strided(shape, strides, offset)
        if (module, name) == ("collections", "OrderedDict"):
            return dict
        if module == "torch.jit._pickle":  # these only tag a list or a dictionary with its type
            return lambda value, *_: value
        raise pickle.UnpicklingError(f"the file holds a {module}.{name}, which this script cannot read")

    def persistent_load(self, key: Any) -> torch.Tensor:
        _, dtype, file, *_ = key
        content = bytearray(self.archive.read(f"{self.root}/data/{file}"))
        return torch.frombuffer(content, dtype=dtype) if content else torch.empty(0, dtype=dtype)


def is_torchscript(path: Path | str) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return any(name.endswith("/constants.pkl") for name in archive.namelist())


def state_dict(path: Path | str) -> dict[str, torch.Tensor]:
    with zipfile.ZipFile(path) as archive:
        module: Module = Reader(archive).load()
    return module.tensors()
