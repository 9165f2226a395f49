"""Libraries that are made only to be run here and now."""

import shutil
import sys
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ingot._compile import ModelProto, compile
from ingot._model import Model, load

_SUFFIX = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")


def compile_and_load(model: ModelProto, threads: int, options: Mapping[str, Any]) -> Model:
    """`options` are the keywords of `compile`. The files go when the model does."""
    folder = tempfile.mkdtemp(prefix="ingot-")
    try:
        library = compile(model, Path(folder, "model" + _SUFFIX), **{"cpu": "native", **options})
        loaded = load(library, threads=threads)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    weakref.finalize(loaded, shutil.rmtree, folder, ignore_errors=True)
    return loaded
