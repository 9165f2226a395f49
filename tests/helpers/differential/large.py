"""Steps on tensors so large that the compiler fuses, stages or interleaves what it leaves plain in small ones.

The large result becomes an output, and the graph goes on from the small tensor.
"""

import math

from differential import arithmetic, layers, movement
from differential.arithmetic import activation, floats
from differential.builder import each, fixed, need

ELEMENTS = 120_000


def enlarged(g, x, axes, elements=ELEMENTS):
    need(min(x.count) > 0 and max(x.count) < 8 * min(x.count))
    times = math.ceil((elements / max(x.count)) ** (1 / len(axes)))
    repeats = [times if axis in axes else 1 for axis in range(x.rank)]
    shape = [
        each(lambda extent, count=count: extent * count, size) for size, count in zip(x.shape, repeats, strict=True)
    ]
    return x.then(g.op("Tile", x, repeats), shape)


def beside(g, x, large):
    g.tensors.append(large)
    return x.then(g.op("Identity", x))


def any_step(g, x):
    step = g.pick(arithmetic.OTHERS + movement.STEPS + [layers.pooling, layers.softmax, layers.channel_norm])
    result = step(g, enlarged(g, x, [g.axis(x)], 70_000))
    need(max(result.count) < 4 * ELEMENTS)
    return beside(g, x, result)


def wide_image(g, x, channels):
    x = layers.image(g, floats(g, x))
    return enlarged(g, layers.pointwise(g, x, channels), [2, 3])


def pooled(g, x):
    wide = wide_image(g, x, 16)
    side = g.pick([1, 3, 3])
    y = activation(
        g, layers.convolve(g, wide, 1, g.pick([16, 24]), [side] * 2, {"pads": [side // 2] * 4}, wide.shape[2:])
    )
    need(min(min(size) for size in y.shape[2:]) > 1)
    halves = [each(lambda extent: extent // 2, size) for size in y.shape[2:]]
    pool = g.op("AveragePool", y, kernel_shape=[2, 2], strides=[2, 2])
    return beside(g, x, y.then(pool, [*y.shape[:2], *halves], exact=False))


def separable(g, x):
    wide = wide_image(g, x, channels := g.pick([17, 32, 40]))
    y = layers.convolve(g, wide, channels, channels, *layers.window(g, wide))
    return beside(g, x, layers.pointwise(g, activation(g, y), g.pick([8, 24])))


def planes(g, x):
    few = layers.image(g, floats(g, x))
    need(few.static(1) <= 12)
    wide = enlarged(g, few, [3], 40_000)
    return beside(g, x, layers.convolve(g, wide, wide.static(1), wide.static(1), *layers.window(g, wide)))


def total(g, x):
    wide = enlarged(g, floats(g, x), [g.axis(x)])
    return x.then(
        g.op("ReduceMax", g.op("Where", g.op("IsNaN", wide), 0.0, wide)), [fixed(1)] * wide.rank, wide.dtype, wide.exact
    )


STEPS = [any_step] * 3 + [pooled, separable, planes, total]
