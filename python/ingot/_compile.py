"""`ingot.compile` and `ingot.inspect`, which run the executable."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from ingot import _torch
from ingot._error import Error
from ingot._paths import EXECUTABLE, StrPath, as_path, environment


class ModelProto(Protocol):
    """What Ingot needs of an `onnx.ModelProto`."""

    def SerializeToString(self) -> bytes: ...


def _execute(command: str, arguments: Iterable[str]) -> dict[str, Any]:
    try:
        process = subprocess.Popen(
            [EXECUTABLE, command, "--json", *arguments],
            env=environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        )
    except (OSError, ValueError) as error:
        raise Error(f"cannot run {str(EXECUTABLE)!r}: {error}") from None
    try:
        output, messages = process.communicate()
    except BaseException:
        process.terminate()  # not killed, so that it ends its children and removes its files
        process.communicate()
        raise
    if process.returncode != 0:
        raise Error(messages.strip().removeprefix("ingot: ") or f"ingot ended with status {process.returncode}")
    report: dict[str, Any] = json.loads(output)
    return report


def _operand(path: Path) -> str:
    """So that a name that starts with a dash is not taken for an option."""
    return os.path.join(os.curdir, path) if str(path).startswith("-") else str(path)


def _model_file(model: StrPath | ModelProto | _torch.Module, spare: Path) -> Path:
    if not hasattr(model, "SerializeToString"):
        return as_path(model, "model, if it is not an onnx.ModelProto,")
    try:
        spare.write_bytes(model.SerializeToString())
    except Exception as error:  # protobuf's classes differ between its releases
        raise Error(f"cannot serialize the model ({error}); save it with onnx.save and give its path") from None
    return spare


def _listed(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, Iterable) and not isinstance(value, str) else str(value)


def _assignments(flag: str, values: Mapping[str, Any] | None) -> list[str]:
    if not isinstance(values, Mapping | None):
        raise Error(f"{flag} must be a dictionary by name, not {type(values).__name__}")
    return [f"--{flag}={name}={_listed(value) or '[]'}" for name, value in (values or {}).items()]


def compile(
    model: StrPath | ModelProto | Sequence[StrPath] | _torch.Module,
    output: StrPath,
    *,
    target: str | None = None,
    name: str | None = None,
    shape: Mapping[str, Sequence[int] | str] | None = None,
    dim: Mapping[str, int] | None = None,
    op: Mapping[str, StrPath] | None = None,
    cpu: str | Sequence[str] | None = None,
    device: str | Sequence[str] | None = None,
    precision: str | None = None,
    exact: bool = False,
    optimize: bool = True,
    weights: str | None = None,
    tune: bool = False,
    tune_seconds: float | None = None,
    tune_threads: int | None = None,
    tune_input: StrPath | None = None,
    tuning: StrPath | None = None,
    embed_limit: int | None = None,
    emit_source: StrPath | None = None,
    toolchain: StrPath | None = None,
    sanitize: str | None = None,
    example_inputs: Any = None,
    dynamic_shapes: Any = None,
) -> Path:
    """Compile an ONNX file, a list of them, or an `onnx.ModelProto`, and return the library's path.

    The keywords are the flags of `ingot compile`: `shape={"image": (1, 3, 224, 224)}`, `dim={"batch": 1}`.
    A `torch.nn.Module` is exported first, with `example_inputs` and `dynamic_shapes`.
    """
    library = as_path(output, "output")
    texts: dict[str, Any] = {"target": target, "name": name, "cpu": cpu, "device": device, "embed-limit": embed_limit}
    texts |= {
        "precision": precision,
        "weights": weights,
        "tune-seconds": tune_seconds,
        "tune-threads": tune_threads,
        "sanitize": sanitize,
    }
    paths = {"output": library, "emit-source": emit_source, "toolchain": toolchain}
    paths |= {"tuning": tuning, "tune-input": tune_input}
    flags = [f"--{flag}={_listed(value)}" for flag, value in texts.items() if value not in (None, "")]
    flags += [f"--{flag}={as_path(value, flag)}" for flag, value in paths.items() if value]
    flags += _assignments("shape", shape) + _assignments("dim", dim) + _assignments("op", op)
    flags += [
        flag for flag, wanted in {"--exact": exact, "--tune": tune, "--no-optimize": not optimize}.items() if wanted
    ]
    with tempfile.TemporaryDirectory(prefix="ingot-") as folder:
        if _torch.is_module(model):
            files = [_torch.export(model, example_inputs, dynamic_shapes, Path(folder, "model.onnx"))]
        elif example_inputs is not None or dynamic_shapes is not None:
            raise Error("example_inputs and dynamic_shapes are only for a torch module")
        elif isinstance(model, Sequence) and not isinstance(model, str | bytes):
            files = [as_path(each, "model in a list") for each in model]
        else:
            files = [_model_file(model, Path(folder, "model.onnx"))]
        _execute("compile", [*flags, *map(_operand, files)])
    return library


def devices() -> list[dict[str, Any]]:
    """What `ingot devices --json` lists. Each one's "device" is a name that `load` takes."""
    found: list[dict[str, Any]] = _execute("devices", [])["devices"]
    return found


def inspect(path: StrPath) -> dict[str, Any]:
    """What `ingot inspect --json` reports about a library for any target, or a model. Nothing is executed."""
    return _execute("inspect", [_operand(as_path(path, "library"))])
