"""Steps that move or select elements: the views, copies and sizes that data decides."""

import operator

import numpy as np

from differential.arithmetic import floats
from differential.builder import FEEDS, ONE, each, fixed, need

LAST = 2**63 - 1


def transposition(g, x):
    need(x.rank > 1)
    return g.transpose(x, *g.random.sample(range(x.rank), x.rank))


def regrouping(g, x):
    axis, groups = g.axis(x), [[axis] for axis in range(x.rank)]
    if axis > 0 and g.chance(0.5):
        groups[axis - 1 : axis + 1] = [[axis - 1, axis]]
    elif g.chance(0.2):
        groups.insert(axis, 1)
    else:
        size = x.static(axis)
        outer = g.pick([factor for factor in range(1, size + 1) if size % factor == 0])
        groups[axis : axis + 1] = [outer, size // outer]
    need(len(groups) <= 6)
    return g.reshape(x, *groups)


def slicing(g, x):
    axis, step = g.axis(x), g.pick([1, 1, 1, 2, 3, -1, -2])
    longest = max(x.shape[axis])
    if step > 0:
        start, end = g.pick([0, 1, longest // 2, -2, -99]), g.pick([LAST, LAST, -1, longest // 2 + 1])
    else:
        start, end = g.pick([-1, LAST, longest // 2]), g.pick([-LAST, 0])
    size = each(lambda count: len(range(count)[start:end:step]), x.shape[axis])
    sliced = g.op("Slice", x, g.integers([start]), g.integers([end]), [g.spelled(x, axis)], [step])
    return x.then(sliced, x.resized(axis, size))


def splitting(g, x):
    axis = g.axis(x)
    size = x.static(axis)
    need(size > 1)
    counts = [first := g.between(1, size - 1), size - first]
    names = g.ops(2, "Split", x, counts, axis=axis)
    parts = [x.then(name, x.resized(axis, fixed(count))) for name, count in zip(names, counts, strict=True)]
    g.tensors.append(parts[0])
    return parts[1]


def joining(g, x, axis=None):
    axis = g.axis(x) if axis is None else axis

    def fits(shape):
        return len(shape) == x.rank and x.resized(axis, shape[axis]) == shape

    parts = [x] + [g.partner(x, fits, x.resized(axis, fixed(g.between(0, 9)))) for _ in range(g.between(1, 2))]
    g.random.shuffle(parts)
    size = each(lambda *counts: sum(counts), *(part.shape[axis] for part in parts))
    joined = g.op("Concat", *parts, axis=g.spelled(x, axis))
    return x.then(joined, x.resized(axis, size), exact=all(part.exact for part in parts))


def padding(g, x):
    x, axis, mode = floats(g, x), g.axis(x), g.pick(["constant", "constant", "edge", "reflect", "wrap"])
    need(min(x.count) > 0)
    most = 3 if mode in ("constant", "edge") else min(min(x.shape[axis]) - 1, 3)
    pads = [g.between(0, most), g.between(0, most)]
    padded = g.op("Pad", x, g.integers(pads), g.pick(["", 1.5]) if mode == "constant" else "", [axis], mode=mode)
    return x.then(padded, x.resized(axis, each(lambda count: count + sum(pads), x.shape[axis])))


def repeating(g, x):
    axis, times = g.axis(x), g.between(2, 3)
    counts = [times if other == axis else 1 for other in range(x.rank)]
    expands = x.shape[axis] == ONE
    repeated = g.op("Expand" if expands else "Tile", x, g.integers(counts))
    return x.then(repeated, x.resized(axis, each(operator.mul, x.shape[axis], fixed(times))))


def indices(g, shape, size):
    """Into an axis of that size, from both its ends."""
    need(min(size) > 0)
    if all(len(set(extent)) == 1 for extent in shape) and g.chance(0.6):
        return np.asarray(g.numbers.integers(-min(size), min(size), [extent[0] for extent in shape]))
    arrays = [g.numbers.integers(-size[feed], size[feed], [axis[feed] for axis in shape]) for feed in range(FEEDS)]
    return g.input(shape, g.pick([np.int64, np.int32]), arrays)


def gathering(g, x):
    axis = g.axis(x)
    if g.chance(0.3):
        shape = x.resized(axis, fixed(g.between(1, 4)))
        return x.then(g.op("GatherElements", x, indices(g, shape, x.shape[axis]), axis=axis), shape)
    shape = [fixed(g.between(1, 5)) for _ in range(g.pick([0, 1, 1, 2]))]
    gathered = g.op("Gather", x, indices(g, shape, x.shape[axis]), axis=g.spelled(x, axis))
    return x.then(gathered, [*x.shape[:axis], *shape, *x.shape[axis + 1 :]])


def scattering(g, x):
    """The operand may still be needed afterwards, so it must not be changed in place."""
    x, axis, how = floats(g, x), g.axis(x), g.pick(["none", "add", "max"])
    shape = x.resized(axis, ONE if how == "none" else fixed(3))
    updates = g.partner(x, lambda other: other == shape, shape)
    scattered = g.op("ScatterElements", x, indices(g, shape, x.shape[axis]), updates, axis=axis, reduction=how)
    return x.then(scattered, exact=updates.exact and how != "add")


def triangle(g, x):
    need(x.rank > 1)
    x = floats(g, x)
    return x.then(g.op("Trilu", x, g.between(-2, 2), upper=g.between(0, 1)))


def largest(g, x):
    x, axis = floats(g, x), g.axis(x)
    need(min(x.count) > 0)
    count = g.between(1, min(x.shape[axis]))
    values, places = g.ops(2, "TopK", x, g.integers([count]), axis=axis, largest=g.between(0, 1))
    shape = x.resized(axis, fixed(count))
    return x.then(places, shape, np.int64) if x.exact and g.chance(0.5) else x.then(values, shape)


def sized_by_data(g, x):
    """The tensor of unknown size lives for a few nodes, and four elements are what is left of it."""
    x = floats(g, x)
    need(x.exact and x.rank > 0 and min(x.count) > 0)
    flat, kind = g.op("Reshape", x, [-1]), g.between(0, 2)
    above = g.op("Greater", flat, g.pick([0.0, 1.5, 99.0]))
    if kind == 0:
        chosen = g.op("Gather", flat, g.op("Reshape", g.op("NonZero", above), [-1]))
    else:
        chosen = g.op("Compress", flat, above, axis=0) if kind == 1 else g.op("Unique", flat)
    padded = g.op("Concat", g.op("Mul", chosen, 0.5), g.data([8]), axis=0)
    return x.then(g.op("Gather", padded, [0, 1, 5, -9 if kind == 2 else -8]), [fixed(4)])


def roll(g, x):
    axis, shift = g.axis(x), g.between(-3, 3)
    parts = g.op("Slice", x, [shift], [2**40], [axis]), g.op("Slice", x, [0], [shift], [axis])
    return x.then(g.op("Concat", *parts, axis=axis))


STEPS = [transposition] * 3 + [regrouping, slicing, joining, gathering] * 2
STEPS += [splitting, padding, repeating, scattering, triangle, largest, sized_by_data]
STEPS += [roll]
