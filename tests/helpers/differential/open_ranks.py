"""Steps whose ranks and lengths follow the data for a few nodes, and those that rely on ONNX Runtime's leniency."""

import operator

import numpy as np
from graphs import value

from differential.arithmetic import floats
from differential.builder import FEEDS, ONE, each, fixed, need
from differential.control_flow import BOOL, INT64, loop_start
from differential.foreign import same_as
from differential.layers import image


def of_any_rank(g, name):
    """A few exact steps that keep the elements in their order."""
    for _ in range(g.between(0, 2)):
        kind = g.between(0, 3)
        if kind == 0:
            name = g.op("Mul", name, 0.5)
        elif kind == 1:
            name = g.op("Unsqueeze", name, [g.pick([0, -1])])
        elif kind == 2:
            name = g.op("Transpose", g.op("Neg", g.op("Transpose", name)))
        else:
            name = g.op("Add", name, g.op("Cast", g.op("Size", g.op("Shape", name)), to=1))
    return name


def restored(g, x, name, exact=True):
    return x.then(g.op("Reshape", of_any_rank(g, name), g.op("Shape", x), allowzero=1), exact=exact)


def squeezing(g, x):
    x = floats(g, x)
    need(x.rank <= 4)
    return restored(g, x, g.op("Squeeze", x))


def branches_of_two_ranks(g, x):
    x, bodies = floats(g, x), {}
    need(x.rank <= 3)
    for name in "then_branch", "else_branch":
        with g.body() as finish:
            bodies[name] = finish(x.then(of_any_rank(g, x.name)))
    return restored(g, x, g.op("If", g.input([], BOOL, g.random.sample([True, False, True], FEEDS)), **bodies))


def accumulating_loop(g, x):
    """The total starts as a scalar."""
    x = floats(g, x)
    _, trips, (turn, proceed, total, _) = loop_start(g, x, 0)
    with g.body(turn, proceed, total) as finish:
        body = finish(proceed, total.then(g.op("Add", g.op("Mul", total, 0.5), x)))
    body.input[2].type.tensor_type.ClearField("shape")
    return x.then(g.op("Sub", g.op("Loop", trips, np.True_, 1.0, body=body), x), exact=False)


def operands_of_open_length(g, x):
    x = floats(g, x)
    need(0 < x.rank <= 3)
    shapes = [[*[1] * g.between(0, 2), *(size[feed] for size in x.shape)] for feed in range(FEEDS)]
    shape = g.input([tuple(map(len, shapes))], INT64, shapes)
    pads = g.input([fixed(2 * x.rank)], INT64, [[0] * (2 * x.rank - 1) + [1]] * FEEDS)
    g.inputs[-1] = value(pads.name, [None], INT64)
    x = restored(g, x, g.op("Reshape", x, shape, allowzero=1))
    return x.then(g.op("Pad", x, pads), x.resized(x.rank - 1, each(lambda n: n + 1, x.shape[-1])))


def empty_cache(g, x):
    """In the first feed the cache is empty, and its other sizes fit nothing."""
    x, axis = floats(g, x), g.axis(x)
    need(min(x.count) > 0)
    cache = g.input([(0, 2, 1) if at == axis else (5, *size[1:]) for at, size in enumerate(x.shape)])
    g.inputs[-1] = value(cache.name, [None] * x.rank)
    joined = g.op("Concat", cache, x, axis=axis)
    return x.then(joined, x.resized(axis, each(operator.add, x.shape[axis], cache.shape[axis])))


def lenient_axes(g, x):
    x, axis = floats(g, x), g.axis(x)
    need(min(x.count) > 0)
    if g.chance(0.5):
        # The reference evaluator and ONNX's shape inference take such a slice to be empty.
        with same_as(g, "Slice", x, [-1], g.integers([g.pick([2**31 - 1, 2**63 - 1])]), [axis], [-1]) as add:
            return x.then(add(g.op("Slice", x, [-1], [-(2**63)], [axis], [-1])))
    least = g.op("ReduceMin", x, g.integers([axis, axis - x.rank]), keepdims=0)
    return restored(g, x.then(g.op("Slice", x, [0], [1], [axis]), x.resized(axis, ONE)), least)


def overhanging_pool(g, x):
    x, side = image(g, floats(g, x)), g.pick([2, 3, 7])
    need(min(x.count) > 0)
    pooled = g.op(g.pick(["MaxPool", "AveragePool"]), x, kernel_shape=[side] * 2, strides=[side] * 2)
    return x.then(
        pooled, [*x.shape[:2], *(each(lambda n: max(n // side, 1), size) for size in x.shape[2:])], exact=False
    )


STEPS = [squeezing, squeezing, branches_of_two_ranks, accumulating_loop, operands_of_open_length]
STEPS += [empty_cache, lenient_axes, overhanging_pool]
