"""Ending a run early, for a signal or for another thread."""

import ctypes
import threading
from collections.abc import Generator

from ingot import _abi

_INTERVAL_MS = 100  # each beat waits for the GIL


class Canceller:
    """Python handles signals only while its main thread runs Python code, so a long run calls some now and then."""

    def __init__(self) -> None:
        self._flag = ctypes.c_bool()
        self._event: threading.Event | None = None
        self._raised: BaseException | None = None
        beats = self._beats()
        next(beats)
        self._heartbeat = _abi.Heartbeat(_abi.Beat(beats.send), None, _INTERVAL_MS)
        self.settings = (_abi.Setting * 2)(
            _abi.Setting(b"cancel", ctypes.addressof(self._flag)),
            _abi.Setting(b"heartbeat", ctypes.addressof(self._heartbeat)),
        )

    def _beats(self) -> Generator[None, object, None]:
        # A handler raises as soon as any code starts, and ctypes would drop that. Only a generator starts inside `try`.
        while True:
            try:
                yield
                while True:
                    self._flag.value = self._event is not None and self._event.is_set()
                    yield
            except GeneratorExit:
                return
            except BaseException as error:
                self._raised, self._flag.value = error, True

    def arm(self, event: threading.Event | None) -> bool:
        """Before a run. Returns whether anything could cancel it."""
        self._event, self._raised = event, None
        self._flag.value = event is not None and event.is_set()
        return event is not None or threading.get_ident() == threading.main_thread().ident

    def raise_what_a_handler_raised(self) -> None:
        raised, self._raised = self._raised, None
        if raised is not None:
            raise raised
