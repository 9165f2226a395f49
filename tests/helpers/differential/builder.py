"""A graph under construction, which knows the shape of each tensor for each of the feeds that it will get."""

import contextlib
import dataclasses
import math
import random

import numpy as np
from graphs import graph, node, value

FEEDS = 3
F32 = np.dtype(np.float32)
CHANNELS = [1, 2, 3, 4, 7, 8, 16, 17, 24, 32, 40]
WIDE_CHANNELS = [3, 17, 32, 33, 48, 49, 50, 64, 70, 96]  # most are enough to be multiplied in 16 bits


def fixed(count):
    """A size is a tuple, with one number for each feed."""
    return (int(count),) * FEEDS


def each(function, *sizes):
    return tuple(map(function, *sizes))


def product(sizes):
    return tuple(math.prod(size[feed] for size in sizes) for feed in range(FEEDS))


ONE = fixed(1)


class Unsuitable(Exception):
    """A step cannot take this tensor."""


def need(condition):
    if not condition:
        raise Unsuitable


@dataclasses.dataclass(frozen=True)
class Tensor:
    """Every correct runtime gives the same numbers for an `exact` tensor.

    Only such a one goes into a function with jumps, so that a rounding difference cannot grow into another answer.
    """

    name: str
    shape: tuple
    dtype: np.dtype = F32
    exact: bool = True

    @property
    def rank(self):
        return len(self.shape)

    @property
    def count(self):
        return product(self.shape)

    def static(self, axis):
        need(len(set(self.shape[axis])) == 1 and self.shape[axis][0] > 0)
        return self.shape[axis][0]

    def then(self, name, shape=None, dtype=None, exact=True):
        """A tensor that is computed from this one. `exact` is whether that computation is."""
        shape, dtype = self.shape if shape is None else tuple(shape), np.dtype(dtype or self.dtype)
        return Tensor(name, shape, dtype, self.exact and exact)

    def resized(self, axis, size):
        return (*self.shape[:axis], size, *self.shape[axis + 1 :])


class Builder:
    """All names carry the seed, so that graphs can lie side by side in one model."""

    def __init__(self, seed, coarse_weights=False, wide=False):
        self.prefix, self.names, self.coarse_weights = f"g{seed}_", 0, coarse_weights
        self.wide, self.channels = wide, WIDE_CHANNELS if wide else CHANNELS
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.pick, self.between = self.random.choice, self.random.randint
        self.nodes, self.constants, self.inputs, self.tensors = [], {}, [], []
        self.feeds = [{} for _ in range(FEEDS)]

    def chance(self, probability):
        return self.random.random() < probability

    def new_name(self):
        self.names += 1
        return f"{self.prefix}{self.names}"

    def data(self, shape, dtype=F32):
        """Floats have so few bits that sums of their products are exact, and that narrow weights lose nothing."""
        dtype = np.dtype(dtype)
        if dtype.kind == "f":
            return np.asarray(self.numbers.integers(-32, 33, shape) / 16, dtype)
        low, high = (0, 1) if dtype.kind == "b" else (max(np.iinfo(dtype).min, -128), min(np.iinfo(dtype).max, 255))
        return np.asarray(self.numbers.integers(low, high + 1, shape), dtype)

    def weights(self, *shape, fan_in=1, filter_axis=0):
        """Most have many exponents, or Winograd's method would be spared. Coarse ones survive storage as int8."""
        numbers, spread = self.data(shape), shape if len(shape) > 1 and self.chance(0.85) else ()
        if self.coarse_weights:
            numbers, spread = np.sign(numbers), [n if axis == filter_axis else 1 for axis, n in enumerate(shape)]
        exponents = self.numbers.choice([0, 0, 0, 1, 5], spread) + math.ceil(math.log2(max(fan_in, 1)) / 2)
        return np.asarray(numbers * 2.0**-exponents, F32)

    def input(self, shape, dtype=F32, arrays=None):
        """Sizes that vary alike have one name, or now and then none."""
        name = self.new_name()
        names = [None if self.chance(0.1) else self.prefix + "_".join(map(str, size)) for size in shape]
        declared = [size[0] if len(set(size)) == 1 else label for size, label in zip(shape, names, strict=True)]
        self.inputs.append(value(name, declared, dtype))
        for feed, feeds in enumerate(self.feeds):
            given = self.data([size[feed] for size in shape], dtype) if arrays is None else arrays[feed]
            feeds[name] = np.asarray(given, dtype)
        return Tensor(name, tuple(shape), np.dtype(dtype))

    def operand(self, given):
        """A list or a plain number becomes a constant of int64 or float32."""
        if isinstance(given, Tensor | str):
            return given if isinstance(given, str) else given.name
        dtype = np.int64 if type(given) in (list, int) else np.float32 if type(given) is float else None
        self.constants[name := self.new_name()] = np.asarray(given, dtype)
        return name

    def ops(self, count, op, *inputs, **attributes):
        operands, outputs = [self.operand(given) for given in inputs], [self.new_name() for _ in range(count)]
        self.nodes.append(node(op, operands, outputs, **attributes))
        return outputs

    def op(self, op, *inputs, **attributes):
        return self.ops(1, op, *inputs, **attributes)[0]

    def integers(self, numbers):
        """An operand that is usually a constant, and sometimes known only at run time."""
        return self.input([fixed(len(numbers))], np.int64, [numbers] * FEEDS) if self.chance(0.15) else list(numbers)

    def size(self, x, axis):
        """In one of the ways that exporters write it."""
        if self.chance(0.5):
            return self.op("Shape", x, start=axis, end=axis + 1)
        return self.op("Gather", self.op("Shape", x), [axis])

    def reshape(self, x, *groups):
        """Each axis of the result is a number, or a list of the axes of `x` whose sizes multiply to give it."""
        entries, shape = [], []
        for group in groups:
            shape.append(fixed(group) if isinstance(group, int) else product([x.shape[axis] for axis in group]))
            entry = [shape[-1][0]]
            if len(set(shape[-1])) > 1:
                entry = self.size(x, group[0])
                for axis in group[1:]:
                    entry = self.op("Mul", entry, self.size(x, axis))
            entries.append(entry)
        return x.then(self.op("Reshape", x, self.op("Concat", *entries, axis=0), allowzero=1), shape)

    def transpose(self, x, *order):
        return x.then(self.op("Transpose", x, perm=order), [x.shape[axis] for axis in order])

    def with_rank(self, x, rank):
        if x.rank > rank:
            return self.reshape(x, *([axis] for axis in range(rank - 1)), list(range(rank - 1, x.rank)))
        added = rank - x.rank
        return x.then(self.op("Unsqueeze", x, list(range(added))), (ONE,) * added + x.shape) if added else x

    def axis(self, x):
        """Seldom one of size 1, which hides most faults."""
        need(x.rank > 0)
        return self.pick([axis for axis, size in enumerate(x.shape) for _ in range(1 if size == ONE else 6)])

    def spelled(self, x, axis):
        return axis - x.rank if self.chance(0.3) else axis

    def partner(self, x, fits, otherwise):
        """An earlier tensor of the type of `x` whose shape fits, or else a new one of the shape `otherwise`."""
        earlier = [y for y in self.tensors if y.dtype == x.dtype and fits(y.shape)]
        if earlier and self.chance(0.65):
            return self.pick(earlier)
        if all(len(set(size)) == 1 for size in otherwise) and self.chance(0.7):
            constant = self.data([size[0] for size in otherwise], x.dtype)
            constant = np.sign(constant) if self.coarse_weights and x.dtype == F32 else constant
            return Tensor(self.operand(constant), tuple(otherwise), x.dtype)
        return self.input(otherwise, x.dtype)

    def broadcast_partner(self, x):
        """One that broadcasts to `x`, perhaps only for some of the feeds."""

        def fits(shape):
            pairs = zip(reversed(shape), reversed(x.shape), strict=False)
            return len(shape) <= x.rank and all(a in (1, b) for sizes in pairs for a, b in zip(*sizes, strict=True))

        sizes = [self.pick([size] * 5 + [ONE] * 4 + [(1, *size[1:])]) for size in x.shape]
        return self.partner(x, fits, sizes[self.pick([0, self.between(0, x.rank)]) :])

    @contextlib.contextmanager
    def body(self, *inputs):
        """Collects a subgraph. Yields a function that takes its outputs and returns it."""
        outer = self.nodes, self.tensors
        self.nodes, self.tensors = [], list(self.tensors)

        def declared(x):
            return value(x.name, [size[0] if len(set(size)) == 1 else None for size in x.shape], x.dtype)

        def finish(*outputs):
            copies = [value(self.op("Identity", x), None, x.dtype) for x in outputs]
            return graph(self.nodes, [declared(x) for x in inputs], copies)

        try:
            yield finish
        finally:
            self.nodes, self.tensors = outer
