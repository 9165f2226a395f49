"""Libraries that are made only to be run here and now."""

import shutil
import tempfile
import threading
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ingot._compile import ModelProto, compile
from ingot._library import Instance
from ingot._model import Model, load
from ingot._paths import LIBRARY_SUFFIX


def _discard(instance: Instance, lock: threading.Lock, folder: str) -> None:
    """Windows removes no library that is loaded. At exit a daemon thread may still be running it."""
    if lock.acquire(blocking=False):
        instance.close()
        lock.release()
    shutil.rmtree(folder, ignore_errors=True)


def compile_and_load(model: ModelProto, threads: int, options: Mapping[str, Any]) -> Model:
    """`options` are the keywords of `compile`. The files go when the model does."""
    folder = tempfile.mkdtemp(prefix="ingot-")
    try:
        library = compile(model, Path(folder, "model" + LIBRARY_SUFFIX), **{"cpu": "native", **options})
        loaded = load(library, threads=threads)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    weakref.finalize(loaded, _discard, loaded._instance, loaded._lock, folder)
    return loaded
