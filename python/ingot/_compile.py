"""`ingot.compile` and `ingot.inspect`, which run the executable."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
    for line in messages.splitlines():
        if line.startswith("warning: "):
            warnings.warn(line.removeprefix("warning: "), stacklevel=3)
    report: dict[str, Any] = json.loads(output)
    return report


def _operand(path: Path) -> str:
    """So that a name that starts with a dash is not taken for an option."""
    return os.path.join(os.curdir, path) if str(path).startswith("-") else str(path)


@contextlib.contextmanager
def _scratch_file() -> Iterator[Path]:
    """Its folder is claimed as in src/support/files.cpp, so that the next compile removes it after a kill."""
    with tempfile.TemporaryDirectory(prefix="ingot-") as folder, open(Path(folder, ".ingot-claim"), "wb", 0) as claim:
        with contextlib.suppress(OSError):  # some file systems have no locks
            if sys.platform != "win32":
                import fcntl

                fcntl.flock(claim, fcntl.LOCK_EX)
            claim.write(Path(folder).name.encode())
        yield Path(folder, "model.onnx")


def _serialize(model: Any, file: Path) -> Path:
    try:
        file.write_bytes(model.SerializeToString())
    except Exception as error:  # protobuf's classes differ between its releases
        raise Error(f"cannot serialize the model ({error}); save it with onnx.save and give its path") from None
    return file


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
    jobs: int | None = None,
    force: bool = False,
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
        "jobs": jobs,
    }
    paths = {"output": library, "emit-source": emit_source, "toolchain": toolchain}
    paths |= {"tuning": tuning, "tune-input": tune_input}
    flags = [f"--{flag}={_listed(value)}" for flag, value in texts.items() if value not in (None, "")]
    flags += [f"--{flag}={as_path(value, flag)}" for flag, value in paths.items() if value]
    flags += _assignments("shape", shape) + _assignments("dim", dim) + _assignments("op", op)
    switches = {"--exact": exact, "--tune": tune, "--no-optimize": not optimize, "--force": force}
    flags += [flag for flag, wanted in switches.items() if wanted]
    with contextlib.ExitStack() as stack:
        if _torch.is_module(model):
            files = [_torch.export(model, example_inputs, dynamic_shapes, stack.enter_context(_scratch_file()))]
        elif example_inputs is not None or dynamic_shapes is not None:
            raise Error("example_inputs and dynamic_shapes are only for a torch module")
        elif isinstance(model, Sequence) and not isinstance(model, str | bytes):
            files = [as_path(each, "model in a list") for each in model]
        elif hasattr(model, "SerializeToString"):
            files = [_serialize(model, stack.enter_context(_scratch_file()))]
        else:
            files = [as_path(model, "model, if it is not an onnx.ModelProto,")]
        _execute("compile", [*flags, *map(_operand, files)])
    return library


def devices() -> list[dict[str, Any]]:
    """What `ingot devices --json` lists. Each one's "device" is a name that `load` takes."""
    found: list[dict[str, Any]] = _execute("devices", [])["devices"]
    return found


def inspect(path: StrPath) -> dict[str, Any]:
    """What `ingot inspect --json` reports about a library for any target, or a model. Nothing is executed."""
    return _execute("inspect", [_operand(as_path(path, "library"))])
