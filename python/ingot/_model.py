"""`ingot.load`, over the C API."""

import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

from ingot._call import Call
from ingot._counts import as_count
from ingot._error import Error
from ingot._labels import TopClass, read_labels, top_classes
from ingot._library import Instance
from ingot._paths import StrPath, as_path
from ingot._values import Port

__all__ = ["Model", "Port", "load"]


class Model:
    """A loaded library with one instance of its model. It pickles as its path and options."""

    def __init__(
        self, path: StrPath, threads: int, device: str, instruction_set: str | None, model: str | None, denormals: str
    ) -> None:
        self.path = as_path(path, "library").absolute()
        self._options = (threads, device, instruction_set, model, denormals)
        self._instance = instance = Instance(self.path, *self._options)
        self._release = weakref.finalize(self, instance.close)
        self._release.atexit = False  # a daemon thread may still be running the model then
        self._lock = threading.Lock()

        self._call = call = Call(instance)
        self.inputs: list[Port] = [slot.port for slot in call.inputs]
        self.outputs: list[Port] = [slot.port for slot in call.outputs]
        about = instance.api.model().contents
        self.name: str = about.name.decode()
        self.metadata: dict[str, str] = {
            entry.key.decode(errors="replace"): entry.value.decode(errors="replace")
            for entry in about.metadata[: about.metadata_count]
        }
        self.labels = read_labels(about)
        self.threads = int(instance.query("threads"))
        self.device = instance.query("device")
        self.device_name = instance.query("device_name") or "CPU"
        self.passed_over = instance.query("passed_over")
        self.instruction_set = instance.query("instruction_set")
        self.dot_product = instance.query("dot_product") == "yes"
        self.matrix_unit = instance.query("matrix_unit") == "yes"

    def run(
        self,
        feeds: Mapping[str, Any],
        out: Mapping[str, Any] | Sequence[Any] | None = None,
        stream: int | None = None,
        cancel: threading.Event | None = None,
    ) -> list[Any]:
        """Run on one array for each input's name. The outputs come in the graph's order, and are the caller's.

        Those that `out` gives an array or a DLPack tensor for, by name or position, are written there.
        On CUDA, inputs and `out` may also be arrays on that device, and `stream` is the handle of their stream.
        The GIL is released meanwhile, and calls from several threads take turns.
        Setting `cancel` ends the run with an `Error`, and Ctrl-C ends it too. The model stays usable.
        """
        with self._lock:
            self._require_open()
            try:
                return self._call.run(feeds, out, stream, cancel)
            except MemoryError as error:
                raise Error(f"out of memory: {error}") from None

    def top(self, scores: Any, count: int = 5) -> list[TopClass]:
        """The highest of one picture's or one text's scores, in order, with their labels."""
        return top_classes(self.labels, scores, count)

    def trim(self) -> None:
        """Give back the memory that earlier runs have needed. Later runs take what they need again."""
        with self._lock:
            self._require_open()
            self._instance.trim()

    def rewind(self, rows: int = 0) -> None:
        """For a model with `state`: forget the earlier runs or, where each state grows, all but so many of its rows."""
        with self._lock:
            self._require_open()
            self._instance.rewind(as_count(rows, "rows"))

    def _require_open(self) -> None:
        if not self._instance.handle:
            raise Error("the model is closed; load it again")

    def close(self) -> None:
        """Stop the threads, free the memory and unload the library now, rather than when the model is collected."""
        with self._lock:
            self._release()

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return load, (str(self.path), *self._options)

    def __repr__(self) -> str:
        return f"<ingot.Model {self.name!r} from {str(self.path)!r}>"


def load(
    path: StrPath,
    threads: int = 0,
    device: str = "cpu",
    instruction_set: str | None = None,
    model: str | None = None,
    denormals: str = "keep",
) -> Model:
    """Load a compiled library. `threads=0` uses all usable cores, and `model` chooses in a library of several.

    `denormals="zero"` treats numbers below about 1e-38 as zero, which some processors compute much faster.
    """
    return Model(path, threads, device, instruction_set, model, denormals)
