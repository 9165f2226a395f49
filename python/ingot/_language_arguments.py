"""From Python's text, ids, messages and options to what a language model's C functions take."""

import ctypes
import numbers
import secrets
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict

import numpy as np

from ingot import _language_abi as abi
from ingot._counts import as_count
from ingot._error import Error

Messages = Sequence[Mapping[str, Any]]


class Sampling(TypedDict, total=False):
    max_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repetition_penalty: float | None
    seed: int | None
    stop: str | Iterable[str] | None
    stop_tokens: Iterable[int] | None


def as_utf8(text: object, what: str) -> bytes:
    if not isinstance(text, str):
        raise Error(f"{what} must be a str, not {type(text).__name__}")
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise Error(f"{what} has half a surrogate pair at position {error.start}; decode it again") from None


def as_terminated(text: object, what: str) -> bytes:
    if b"\0" in (encoded := as_utf8(text, what)):
        raise Error(f"{what} holds a zero character; remove it")
    return encoded


def _as_vector(given: Any, kinds: str, requirement: str) -> np.ndarray:
    try:
        array = np.asarray(list(given) if isinstance(given, Iterable) and not hasattr(given, "__array__") else given)
    except (TypeError, ValueError) as error:
        raise Error(f"{requirement}: {error}") from None
    if array.ndim != 1 or (array.size and array.dtype.kind not in kinds):
        raise Error(f"{requirement}, not {array.dtype} of shape {array.shape}")
    return array


def as_ids(ids: Iterable[int]) -> np.ndarray:
    wide = _as_vector(ids, "iu", "the ids must be a flat list of whole numbers")
    narrow = wide.astype(np.int32)
    if (differs := narrow != wide).any():
        raise Error(f"there is no token {wide[differs][0]}")
    return narrow


def as_samples(samples: object) -> np.ndarray:
    requirement = "the samples must be one channel of floats from -1 to 1, at 16 kHz"
    return np.ascontiguousarray(_as_vector(samples, "f", requirement), np.float32)


def as_messages(messages: Messages) -> ctypes.Array[abi.Message]:
    if not isinstance(messages, Sequence) or not all(isinstance(each, Mapping) for each in messages):
        raise Error('messages must be a list such as [{"role": "user", "content": "Hello"}]')
    array = (abi.Message * len(messages))()
    for plain, message in zip(array, messages, strict=True):
        if set(message) != {"role", "content"}:
            raise Error(f"a message must have a role and a content, and no more; one has {list(message)}")
        text = as_utf8(message["content"], "a message's content")
        plain.role, plain.text, plain.length = as_terminated(message["role"], "a role"), text, len(text)
    return array


def as_generation(options: Sampling) -> abi.Generation:
    if unknown := set(options) - set(Sampling.__annotations__):
        raise Error(f"unknown option {min(unknown)!r}; the options are {', '.join(Sampling.__annotations__)}")
    given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    how = abi.Generation(
        max_tokens=as_count(given.get("max_tokens", 0), "max_tokens"),
        top_k=as_count(given.get("top_k", 0), "top_k"),
        seed=as_count(given.get("seed", secrets.randbits(64)), "seed", 64),
    )
    for name in "temperature", "top_p", "min_p", "repetition_penalty":
        if not isinstance(value := given.get(name, 0), numbers.Real):
            raise Error(f"{name} must be a number, not {value!r}")
        setattr(how, name, float(value))
    # In C a zero stands for no limit.
    for name in "max_tokens", "top_p", "repetition_penalty":
        if given.get(name) == 0:
            raise Error(f"{name} must be over 0; leave it out for none")
    stop = given.get("stop", ())
    listed = stop if isinstance(stop, Iterable) and not isinstance(stop, str) else [stop]
    strings = [as_terminated(text, "a stop string") for text in listed]
    how.stop, how.stop_count = (ctypes.c_char_p * len(strings))(*strings), len(strings)
    ids = as_ids(given.get("stop_tokens", ())).tolist()
    how.stop_tokens = abi.Tokens((ctypes.c_int32 * len(ids))(*ids), len(ids))
    return how
