"""Loading and unloading a library, and creating an instance of one of its models."""

import _ctypes
import ctypes
import os
import sys
from pathlib import Path
from typing import Any

from ingot import _abi
from ingot._error import Error

_LIBRARY_STARTS = (b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe")
_ELF_SECTION_TABLE_OFFSET = slice(0x28, 0x30)


def check(code: int, error: _abi.Error) -> None:
    if code:
        raise Error(error.message.decode(errors="replace"))


def _loader_name(path: Path) -> str:
    """What to give the system's loader for `path`. Raises for a file that the loader would crash on or not explain."""
    with path.open("rb") as file:
        start, status = file.read(_ELF_SECTION_TABLE_OFFSET.stop), os.fstat(file.fileno())
    if start.startswith(b"\0asm"):
        raise ValueError(
            "it is WebAssembly, which JavaScript runs through the .mjs file beside it; compile for this system"
        )
    if not start.startswith(_LIBRARY_STARTS):
        raise ValueError("it is not a shared library; make one from a model with ingot.compile")
    if start.startswith(b"\x7fELF\1"):
        raise ValueError("it is for 32-bit programs; compile the model for this system")
    if start.startswith(b"\x7fELF") and int.from_bytes(start[_ELF_SECTION_TABLE_OFFSET], "little") > status.st_size:
        raise ValueError("it is truncated; copy or compile it again")
    if os.name == "nt":
        return str(path)
    # The loader answers a name that it knows with the library that it has, even if the file was replaced since.
    # So each file gets a spelling of its own: the bits of its inode number, as "./" and ".//".
    detour = "".join(".//" if bit == "1" else "./" for bit in f"{status.st_ino:b}")
    return f"{path.parent}/{detour}{path.name}"


def _open(path: Path, loaded_as: str | None) -> ctypes.CDLL:
    name = str(path)
    try:
        name = loaded_as or _loader_name(path)
        return ctypes.CDLL(name)
    except (OSError, ValueError) as error:
        # The loader's own words mislead for another processor's library: "No such file or directory".
        hint = "; `ingot inspect` shows which system it was made for" if name in str(error) and path.is_file() else ""
        reason = getattr(error, "strerror", None) or str(error).replace(f"{name}: ", "")
        raise Error(f"cannot load {str(path)!r}: {reason}{hint}") from None


def _choose_model(library: ctypes.CDLL, path: Path, wanted: str | None) -> _abi.ModelApi:
    if not hasattr(library, "ingot_library"):
        raise Error(f"{str(path)!r} was not made by Ingot")
    library.ingot_library.restype = ctypes.POINTER(_abi.LibraryInfo)
    info = library.ingot_library(_abi.VERSION)
    if not info:
        raise Error(f"{str(path)!r} needs a later release of Ingot; upgrade with `pip install -U ingot-compiler`")
    apis: list[_abi.ModelApi] = info.contents.models[: info.contents.model_count]
    names = [api.model().contents.name.decode() for api in apis]
    if wanted is None and (len(apis) == 1 or hasattr(library, "ingot_language")):
        return apis[0]
    if wanted not in names:
        raise Error(f"choose one of the models in {str(path)!r} with model=: {', '.join(names)}")
    return apis[names.index(wanted)]


def _options(threads: int, device: str, texts: dict[str, str]) -> _abi.Options:
    """`texts` are the settings."""
    if not hasattr(threads, "__index__") or ctypes.c_int32(threads).value != threads:
        raise Error(f"threads must be a count, or 0 for all usable cores, not {threads!r}")
    if not all(isinstance(text, str) for text in (device, *texts.values())):
        raise Error("device, instruction_set and denormals must be strings")
    settings = (_abi.Setting * len(texts))()
    for setting, (key, text) in zip(settings, texts.items(), strict=True):
        setting.key = key.encode()
        setting.value = ctypes.cast(ctypes.create_string_buffer(text.encode(errors="replace")), ctypes.c_void_p)
    return _abi.Options(threads, device.encode(errors="replace"), settings, len(settings))


class Instance:
    """Holds its library until `close`. With `loaded_as`, that is the one which another instance holds."""

    def __init__(
        self,
        path: Path,
        threads: int,
        device: str,
        instruction_set: str | None,
        model: str | None,
        denormals: str,
        loaded_as: str | None = None,
    ) -> None:
        self.handle, error = ctypes.c_void_p(), _abi.Error()
        self._library = _open(path, loaded_as)
        self.loaded_as: str = self._library._name
        try:
            self.api = _choose_model(self._library, path, model)
            self._trim = getattr(self._library, f"{self.api.model().contents.name.decode()}_trim", None)
            self.is_of_first_release = self._trim is None  # which knows none of the later settings
            texts = {} if self.is_of_first_release else {"trim": "outputs"}  # each run's are copied at once
            texts |= {"instruction_set": instruction_set} if instruction_set else {}
            texts |= {"denormals": denormals} if denormals != "keep" else {}
            check(self.api.create(_options(threads, device, texts), self.handle, error), error)
        except Error:
            self._unload()
            raise

    def function(self, name: str) -> Any:
        """One that the library exports, or None."""
        return getattr(self._library, name, None)

    def rewind(self, rows: int) -> None:
        rewind, error = self.function(f"{self.api.model().contents.name.decode()}_rewind"), _abi.Error()
        if rewind is None:
            raise Error("the model keeps no state; compile it with state={PAST: PRESENT}")
        check(rewind(self.handle, ctypes.c_size_t(rows), ctypes.byref(error)), error)

    def trim(self) -> None:
        if self._trim is None:
            raise Error("a library of Ingot 0.1.0 cannot give memory back; compile the model again")
        if self._trim(self.handle):
            raise Error(f"{self.query('device')} has failed, and cannot give memory back")

    def query(self, key: str) -> str:
        answer: bytes | None = self.api.query(self.handle, key.encode())
        return (answer or b"").decode()

    def close(self) -> None:
        if self.handle:
            self.api.destroy(self.handle)
            self.handle.value = None
            self._unload()

    def _unload(self) -> None:
        if sys.platform == "win32":
            _ctypes.FreeLibrary(self._library._handle)
        else:
            _ctypes.dlclose(self._library._handle)
