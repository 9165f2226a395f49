"""ctypes cuts a number that is too large for its parameter, and says nothing."""

import numbers

from ingot._error import Error


def as_count(number: object, what: str, bits: int = 31) -> int:
    if not isinstance(number, numbers.Integral) or not 0 <= int(number) < 1 << bits:
        raise Error(f"{what} must be a whole number from 0 to {(1 << bits) - 1}, not {number!r}")
    return int(number)
