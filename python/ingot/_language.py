"""`ingot.load_language_model`, over the C API."""

import contextlib
import ctypes
import threading
import weakref
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ingot import _abi, _language_abi
from ingot._answer import Answer, Outcome
from ingot._cancel import Canceller
from ingot._counts import as_count
from ingot._error import Error
from ingot._language_arguments import (
    Messages,
    Sampling,
    as_generation,
    as_ids,
    as_messages,
    as_samples,
    as_terminated,
    as_utf8,
)
from ingot._library import Instance, check
from ingot._paths import StrPath, as_path

if TYPE_CHECKING:
    from typing_extensions import Unpack

_CANCELLED = 8


def _text_of(string: _language_abi.String) -> str:
    return ctypes.string_at(string.data, string.length).decode()


class Session:
    """Tokens, with the cache of their keys and values. Calls from several threads take turns."""

    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._release = weakref.finalize(self, instance.close)
        self._release.atexit = False  # a daemon thread may still be generating then
        self._lock = threading.Lock()
        self._canceller = Canceller()
        entry = instance.function("ingot_language")
        if entry is None:
            self.close()
            raise Error("the library holds no language model; compile such a model's folder, or use ingot.load")
        entry.restype = ctypes.POINTER(_language_abi.Api)
        self._api = entry().contents

    @contextlib.contextmanager
    def _held(self) -> Iterator[Any]:
        with self._lock:
            if not self._instance.handle:
                raise Error("the session is closed; make another")
            yield self._api

    def _call(self, function: Any, *arguments: object) -> None:
        error = _abi.Error()
        check(function(self._instance.handle, *arguments, error), error)

    def append(self, ids: Iterable[int]) -> np.ndarray:
        """Add tokens, and return the logits after the last. A call that fails, or that Ctrl-C ends, changes nothing."""
        tokens, logits, canceller = as_ids(ids), ctypes.c_void_p(), self._canceller
        with self._held() as api:
            settings = len(canceller.settings) if canceller.arm(None) else 0
            try:
                self._call(api.append, tokens.ctypes.data, len(tokens), canceller.settings, settings, logits)
            finally:
                canceller.raise_what_a_handler_raised()
            copy = np.empty(api.vocabulary, np.float32)
            ctypes.memmove(copy.ctypes.data, logits, copy.nbytes)
            return copy

    def rewind(self, count: int) -> None:
        """Keep the first `count` tokens."""
        with self._held() as api:
            self._call(api.rewind, as_count(count, "the count"))

    def generate(self, prompt: str, **options: "Unpack[Sampling]") -> Answer:
        """The text that follows the prompt or, for a model with an encoder, answers it."""
        text = as_utf8(prompt, "the prompt")
        return self._answer("generate", options, text, len(text))

    def chat(self, messages: Messages, **options: "Unpack[Sampling]") -> Answer:
        """The assistant's next message. Only what is new since the last call is computed."""
        return self._answer("chat", options, as_messages(messages), len(messages))

    def transcribe(self, samples: object, language: str | None = None, **options: "Unpack[Sampling]") -> str:
        """What Whisper hears in samples at 16 kHz. `language` is a code such as "en"; by default it is detected."""
        floats, code = as_samples(samples), None if language is None else as_terminated(language, "the language")
        return "".join(self._answer("transcribe", options, floats.ctypes.data, len(floats), code))

    def _answer(self, name: str, options: Sampling, *arguments: object) -> Answer:
        def generate(how: _language_abi.Generation, outcome: Outcome) -> None:
            answer, error = _language_abi.Answer(), _abi.Error()
            with self._held() as api:
                code = getattr(api, name)(self._instance.handle, *arguments, how, answer, error)
                outcome.tokens = answer.tokens.ids[: answer.tokens.count]
            outcome.ending = "closed" if code == _CANCELLED else _language_abi.ENDINGS[answer.ending]
            check(code, error)

        return Answer(generate, as_generation(options))

    def trim(self) -> None:
        """Give back the memory that the tokens do not need."""
        with self._held():
            self._instance.trim()

    def close(self) -> None:
        with self._lock:
            self._release()

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class LanguageModel:
    """A loaded library. `generate`, `chat` and `transcribe` share one session. It pickles as its path and options."""

    def __init__(self, path: StrPath, threads: int, instruction_set: str | None, denormals: str) -> None:
        self.path = as_path(path, "library").absolute()
        self._options = (threads, instruction_set, denormals)
        self._own = self._new_session(threads, None)
        # So that text can be encoded while an answer streams.
        self._text = self._new_session(1, self._own._instance.loaded_as)
        self.generate, self.chat, self.transcribe = self._own.generate, self._own.chat, self._own.transcribe
        self.vocabulary_size: int = self._own._api.vocabulary
        self.context_length: int = self._own._api.context

    def _new_session(self, threads: int, loaded_as: str | None) -> Session:
        _, instruction_set, denormals = self._options
        return Session(Instance(self.path, threads, "cpu", instruction_set, None, denormals, loaded_as))

    def session(self) -> Session:
        """A new one, with no token. It shares only the weights with the others."""
        with self._text._held():
            return self._new_session(self._options[0], self._text._instance.loaded_as)

    def encode(self, text: str) -> list[int]:
        """Adds no token. A special token in the text becomes its id."""
        encoded, tokens = as_utf8(text, "the text"), _language_abi.Tokens()
        with self._text._held() as api:
            self._text._call(api.encode, encoded, len(encoded), tokens)
            ids: list[int] = tokens.ids[: tokens.count]
            return ids

    def decode(self, ids: Iterable[int]) -> str:
        """Keeps special tokens. Bytes that are not UTF-8 become U+FFFD."""
        tokens, text = as_ids(ids), _language_abi.String()
        with self._text._held() as api:
            self._text._call(api.decode, tokens.ctypes.data, len(tokens), text)
            return _text_of(text)

    def chat_prompt(self, messages: Messages) -> str:
        """What the chat template writes, up to where the assistant starts to speak."""
        plain, text = as_messages(messages), _language_abi.String()
        with self._text._held() as api:
            self._text._call(api.chat_prompt, plain, len(plain), text)
            return _text_of(text)

    def close(self) -> None:
        """Free its own session now. The library is unloaded with the last of the others."""
        self._text.close()
        self._own.close()

    def __enter__(self) -> "LanguageModel":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return load_language_model, (str(self.path), *self._options)

    def __repr__(self) -> str:
        return f"<ingot.LanguageModel from {str(self.path)!r}>"


def load_language_model(
    path: StrPath, threads: int = 0, instruction_set: str | None = None, denormals: str = "keep"
) -> LanguageModel:
    """Load the library of a language model's folder. The options are those of `load`, and hold for each session."""
    return LanguageModel(path, threads, instruction_set, denormals)
