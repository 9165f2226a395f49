"""Steps that make the layers of networks, in the spellings that the passes look for."""

import math

import numpy as np

from differential.arithmetic import activation, floats
from differential.builder import F32, FEEDS, ONE, each, fixed, need
from differential.movement import joining


def image(g, x, rank=4):
    x = g.with_rank(x, rank)
    need(x.static(1) <= 128 and all(min(size) > 0 for size in x.shape[2:]))
    return x


def window(g, x, taps=None, dilates=True):
    """The taps, the attributes and the spatial shape of a window that fits."""
    axes = x.rank - 2
    taps = taps or g.pick([[1] * axes, [3] * axes, [3] * axes, [g.pick([1, 2, 3, 5]) for _ in range(axes)]])
    plain = g.chance(0.6)
    strides = [1 if plain else g.pick([1, 2, 2, 3]) for _ in taps]
    dilations = [1 if plain or not dilates else g.pick([1, 1, 2]) for _ in taps]
    before, after, shape = [], [], []
    for count, stride, dilation, size in zip(taps, strides, dilations, x.shape[2:], strict=True):
        reach = (count - 1) * dilation + 1
        pads = (g.between(0, count - 1), g.between(0, count - 1))
        pads = pads if min(size) + sum(pads) >= reach and g.chance(0.3) else ((reach - 1) // 2, reach // 2)
        before.append(pads[0])
        after.append(pads[1])
        shape.append(tuple((extent + sum(pads) - reach) // stride + 1 for extent in size))
    return taps, {"strides": strides, "pads": before + after} | ({"dilations": dilations} if dilates else {}), shape


def grouping(g, channels):
    groups = g.pick([1, 1, 1, channels, 2 - channels % 2])
    return groups, groups * (g.pick([1, 1, 1, 2]) if groups == channels > 1 else g.pick(g.channels))


def parameter(g, array):
    """Weights, which now and then are an input."""
    return g.input([fixed(size) for size in array.shape], F32, [array] * FEEDS) if g.chance(0.07) else array


def convolve(g, x, groups, filters, taps, attributes, shape):
    channels = x.static(1) // groups
    weights = parameter(g, g.weights(filters, channels, *taps, fan_in=channels * math.prod(taps)))
    sums = g.op("Conv", x, weights, *[g.weights(filters)] * g.between(0, 1), group=groups, **attributes)
    return x.then(sums, [x.shape[0], fixed(filters), *shape], exact=False)


def pointwise(g, x, filters):
    return convolve(g, x, 1, filters, [1] * (x.rank - 2), {}, x.shape[2:])


def convolution(g, x):
    x = image(g, floats(g, x), x.rank if x.rank in (3, 5) else 4)
    if g.chance(0.15):
        x = joining(g, x, 1)
    return convolve(g, x, *grouping(g, x.static(1)), *window(g, x))


def wide_convolution(g, x):
    """Enough channels for Winograd's method, on the input's own numbers."""
    x = image(g, floats(g, x))
    times = -(-g.pick([16, 32, 64]) // x.static(1))
    wide = x.then(g.op("Tile", x, [1, times, 1, 1]), x.resized(1, fixed(times * x.static(1))))
    need(max(wide.count) <= 60_000)
    return convolve(g, wide, 1, g.pick([16, 40, 70]), [3, 3], {"pads": [1] * 4}, wide.shape[2:])


def narrow_groups(g, x):
    groups, width = g.between(2, 9), g.pick([2, 4, 8])
    wide = pointwise(g, image(g, floats(g, x)), groups * width)
    return convolve(g, wide, groups, groups * width, *window(g, wide))


def atrous(g, x):
    wide, rate = pointwise(g, image(g, floats(g, x)), g.between(32, 40)), g.pick([2, 3, 6, 12])
    attributes = {"dilations": [rate] * 2, "pads": [rate] * 4}
    return convolve(g, wide, 1, g.pick(g.channels), [3, 3], attributes, wide.shape[2:])


def undefined_weight(g, x):
    """Without padding, about which runtimes differ. Its filter's results are hidden from the later steps."""
    x, filters = image(g, floats(g, x)), g.pick(g.channels[1:])
    weights = g.weights(filters, x.static(1), 1, 1, fan_in=x.static(1))
    weights.flat[g.between(0, weights.size - 1)] = g.pick([np.inf, np.nan])
    sums = g.op("Conv", x, weights)
    finite = g.op("Where", g.op("Less", g.op("Abs", sums), math.inf), sums, 0.0)
    return x.then(finite, x.resized(1, fixed(filters)), exact=False)


def inverted_residual(g, x):
    wide = activation(g, pointwise(g, image(g, floats(g, x)), channels := g.pick(g.channels[3:])))
    if g.chance(0.15):
        g.tensors.append(wide)
    return convolve(g, wide, channels, channels, *window(g, wide, g.pick([[3, 3], [5, 5], None])))


def mobile_block(g, _):
    """On a new image, so large that a first or pointwise layer, a depthwise one and a projection become one kernel."""
    is_first = g.chance(0.5)
    channels = g.between(1, 4) if is_first else g.between(5, 32)
    x = g.input([ONE, fixed(channels), fixed(g.between(44, 52)), fixed(g.between(44, 52))])
    filters = g.between(52, 64 if is_first else 100)
    wide = activation(g, convolve(g, x, 1, filters, *window(g, x, [3, 3] if is_first else [1, 1])))
    wide = activation(g, convolve(g, wide, filters, filters, *window(g, wide, g.pick([[3, 3], [3, 3], None]))))
    return pointwise(g, wide, g.between(12, 20))


def excitation(g, x):
    x = image(g, floats(g, x))
    x = pointwise(g, x, g.pick(g.channels)) if g.chance(0.7) else x
    gate = g.op("Sigmoid", g.op("GlobalAveragePool", x))
    return pointwise(g, x.then(g.op("Mul", *g.pick([(x, gate), (gate, x)]))), g.pick(g.channels))


def transposed_convolution(g, x):
    x = image(g, floats(g, x), x.rank if x.rank in (3, 5) else 4)
    channels, axes = x.static(1), x.rank - 2
    groups, filters = grouping(g, channels)
    taps, strides, dilations = (
        [g.pick(some) for _ in range(axes)] for some in ([1, 2, 3, 4, 5], [1, 2, 2, 3, 4], [1, 1, 1, 2, 3])
    )
    pads, extra = [g.between(0, count // 2) for count in taps * 2], [g.between(0, stride - 1) for stride in strides]
    shape = [
        tuple((n - 1) * strides[i] + (taps[i] - 1) * dilations[i] + 1 + extra[i] - sum(pads[i::axes]) for n in size)
        for i, size in enumerate(x.shape[2:])
    ]
    need(all(min(size) > 0 for size in shape))
    weights = g.weights(channels, filters // groups, *taps, fan_in=channels // groups * math.prod(taps), filter_axis=1)
    attributes = {"strides": strides, "dilations": dilations, "pads": pads, "output_padding": extra, "group": groups}
    sums = g.op("ConvTranspose", x, weights, g.weights(filters), **attributes)
    return x.then(sums, [x.shape[0], fixed(filters), *shape], exact=False)


def pooling(g, x):
    x = image(g, floats(g, x), x.rank if x.rank in (3, 5) else 4)
    taps, attributes, shape = window(g, x, dilates=False)
    op = g.pick(["MaxPool", "AveragePool"])
    attributes |= {"count_include_pad": g.between(0, 1)} if op == "AveragePool" else {}
    return x.then(g.op(op, x, kernel_shape=taps, **attributes), [*x.shape[:2], *shape], exact=op == "MaxPool")


def resizing(g, x):
    x, mode = image(g, floats(g, x)), g.pick(["nearest", "linear"])
    need(min(x.count) > 0)
    if x.static(1) % 4 == 0 and g.chance(0.4):
        moved, channels = g.op("DepthToSpace", x, blocksize=2, mode=g.pick(["DCR", "CRD"])), x.static(1) // 4
    else:
        moved, channels = g.op("Resize", x, "", np.float32([1, 1, 2, 2]), mode=mode), x.static(1)
    doubled = [each(lambda count: 2 * count, size) for size in x.shape[2:]]
    return x.then(moved, [x.shape[0], fixed(channels), *doubled], exact=mode == "nearest")


def channel_norm(g, x):
    x = image(g, floats(g, x))
    need(min(x.count) > 0)
    scale, bias, mean = (g.weights(x.static(1)) for _ in range(3))
    if g.chance(0.6):
        return x.then(g.op("BatchNormalization", x, scale, bias, mean, np.abs(mean) + 1), exact=False)
    return x.then(g.op("InstanceNormalization", x, scale, bias, epsilon=0.25), exact=False)


def regions(g, x):
    """Boxes lie on a coarse grid, so that no overlap is within rounding of the threshold."""
    x = image(g, floats(g, x))
    need(min(x.count) > 0)
    corners = g.numbers.integers(0, 6, (FEEDS, 1, 6, 2))
    boxes = g.input([ONE, fixed(6), fixed(4)], F32, np.concatenate([corners, corners + g.between(1, 4)], axis=-1))
    scores = g.input([ONE, ONE, fixed(6)], F32, [[[g.numbers.permutation(6)]] for _ in range(FEEDS)])
    kept = g.op("Gather", g.op("NonMaxSuppression", boxes, scores, [4], np.float32([0.3071])), 2, axis=1)
    chosen = g.op("Gather", g.op("Squeeze", boxes, [0]), kept)
    pooled = g.op("RoiAlign", x, chosen, g.op("Mul", kept, 0), output_height=2, output_width=3, sampling_ratio=2)
    return x.then(g.op("ReduceMean", pooled, [0]), [ONE, x.shape[1], fixed(2), fixed(3)], exact=False)


def tokens(g, x):
    """[batch, position, channel], as a vision transformer makes it of an image."""
    x = floats(g, x)
    if x.rank == 4 and g.chance(0.7):
        x = g.transpose(g.reshape(x, [0], [1], [2, 3]), 0, 2, 1)
    x = g.with_rank(x, 3)
    need(x.static(2) <= 128)
    return x


def project(g, x, columns):
    depth = x.static(-1)
    sums = g.op("MatMul", x, parameter(g, g.weights(depth, columns, fan_in=depth, filter_axis=1)))
    sums = g.op("Add", *g.random.sample([sums, g.weights(columns)], 2)) if g.chance(0.6) else sums
    return x.then(sums, [*x.shape[:-1], fixed(columns)], exact=False)


def dense(g, x):
    x, columns = floats(g, x), g.pick([*g.channels, 70])
    need(x.rank > 0)
    if x.rank != 2 or g.chance(0.5):
        return project(g, x, columns)
    depth, turned = x.static(1), g.between(0, 1)
    weights = g.weights(*(depth, columns)[:: 1 - 2 * turned], fan_in=depth, filter_axis=1 - turned)
    sums = g.op(
        "Gemm", x, weights, g.weights(columns), transB=turned, alpha=g.pick([1.0, 0.5]), beta=g.pick([1.0, 2.0])
    )
    return x.then(sums, [x.shape[0], fixed(columns)], exact=False)


def single_row(g, _):
    """As in a step of a recurrent layer."""
    return project(g, g.input([fixed(1), fixed(g.pick([17, 40]))]), g.pick([17, 64, 70]))


def few_rows(g, _):
    """Times long rows that are known only at run time."""
    rows, depth, columns = (fixed(g.pick(sizes)) for sizes in ([1, 2, 5], [3, 17], [64, 70, 150]))
    left = g.input([rows, depth])
    return left.then(g.op("MatMul", left, g.input([depth, columns])), [rows, columns], exact=False)


def embedding(g, x):
    """A table in a narrow type or in float32, which may be the weights of a product too."""
    x, width, rows = floats(g, x), g.pick([17, 24, 40]), 1000
    need(x.rank > 0 and max(x.count) <= 200)
    numbers, kind = g.data((rows, width)), g.between(0, 2)
    numbers = np.sign(numbers) if g.coarse_weights else numbers
    if kind == 0:
        table = g.op(
            "DequantizeLinear", np.int8(numbers * 16), np.float32(2.0 ** -np.arange(rows, dtype=F32).clip(3, 5)), axis=0
        )
    else:
        table = g.op("Cast", numbers.astype(np.float16 if kind == 1 else F32), to=1)
    ids = g.input(x.shape, np.int64)
    found = x.then(g.op("Gather", table, ids), [*x.shape, fixed(width)], exact=not g.wide)
    if g.chance(0.5):
        return found
    scores = g.op("MatMul", found, g.op("Transpose", table))
    return x.then(g.op("Slice", scores, [0], [rows], [-1], [100]), [*x.shape, fixed(10)], exact=False)


def batched_product(g, x):
    x = floats(g, x)
    need(x.rank > 1 and min(x.shape[-1]) > 0)
    batch, columns = (
        [g.pick([size, size, ONE]) for size in x.shape[:-2]],
        g.pick([fixed(g.pick(g.channels)), x.shape[-2]]),
    )
    shape = (*batch, columns, x.shape[-1])
    other = g.partner(x, lambda given: given == shape, shape)
    other = g.transpose(other.then(g.op("Clip", other, -1.0, 1.0)), *range(x.rank - 2), x.rank - 1, x.rank - 2)
    return x.then(g.op("Div", g.op("MatMul", x, other), float(max(x.shape[-1]))), [*x.shape[:-1], columns], exact=False)


def softmax(g, x):
    x, axis = floats(g, x), g.pick([x.rank - 1, g.axis(x)])
    return x.then(g.op(g.pick(["Softmax", "Softmax", "LogSoftmax"]), x, axis=axis), exact=False)


def layer_norm(g, x):
    x, axis = floats(g, x), g.pick([x.rank - 1, x.rank - 1, g.axis(x)])
    need(min(x.count) > 0)
    if g.chance(0.3):
        shape = [x.static(other) for other in range(axis, x.rank)]
        return x.then(g.op("LayerNormalization", x, g.data(shape), g.data(shape), axis=axis, epsilon=0.25), exact=False)
    # The mean may be along another axis than the spread, which makes it no layer normalization.
    centred = g.op("Sub", x, g.op("ReduceMean", x, [g.pick([axis, axis, g.axis(x)])])) if g.chance(0.6) else x
    squares = g.op("Pow", centred, 2.0) if g.chance(0.5) else g.op("Mul", centred, centred)
    root = g.op("Sqrt", g.op("Add", g.op("ReduceMean", squares, [axis]), g.pick([0.25, 1.0])))
    scaled = g.op("Div", centred, root) if g.chance(0.6) else g.op("Mul", centred, g.op("Reciprocal", root))
    return x.then(scaled, exact=False)


def masked(g, scores):
    kind, shape = g.between(0, 4), [g.pick([size, ONE]) for size in scores.shape[:-1]] + [scores.shape[-1]]
    if kind == 0:
        return g.op("Add", scores, g.input(shape))
    if kind == 1:
        return g.op("Where", g.input(shape, np.bool_), scores, -30.0)
    if kind == 2:
        hidden = g.op("Expand", -math.inf, g.op("Shape", scores, start=2))
        return g.op("Add", scores, g.op("Trilu", hidden, 1))
    return g.op("Tanh", scores) if kind == 3 and g.chance(0.4) else scores


def attention(g, x):
    x, heads, width = tokens(g, x), g.pick([1, 2, 3]), g.pick([32, 33, 50] if g.wide else [1, 4, 8, 17])
    need(max(x.shape[1]) <= 150 and min(x.shape[1]) > 0)
    memory = x if g.chance(0.7) else g.input([x.shape[0], g.pick([fixed(5), (1, 33, 18)]), x.shape[2]])
    queries, keys, values = (
        g.transpose(g.reshape(project(g, source, heads * width), [0], [1], heads, width), *order)
        for source, order in [(x, (0, 2, 1, 3)), (memory, (0, 2, 3, 1)), (memory, (0, 2, 1, 3))]
    )
    if g.chance(0.5):
        scores = g.op("Div", g.op("MatMul", queries, keys), 2.0 * width)
    else:
        scores = g.op("MatMul", g.op("Mul", queries, 0.5), g.op("Mul", keys, 1 / width))
    scores = queries.then(scores, [*queries.shape[:3], memory.shape[1]])
    weights = scores.then(g.op("Softmax", masked(g, scores), axis=g.pick([-1] * 7 + [1 if heads > 1 else 3])))
    if g.chance(0.1):
        g.tensors.append(weights)
    mixed = queries.then(g.op("MatMul", weights, values))
    return g.reshape(g.transpose(mixed, 0, 2, 1, 3), [0], [1], [2, 3]) if g.chance(0.8) else mixed


IMAGE_STEPS = [convolution] * 7 + [inverted_residual, excitation, transposed_convolution, pooling] * 2
IMAGE_STEPS += [resizing, channel_norm, regions, narrow_groups, atrous, wide_convolution, wide_convolution]
IMAGE_STEPS += [undefined_weight, mobile_block]
TOKEN_STEPS = [dense] * 3 + [attention, layer_norm] * 2 + [batched_product, softmax, embedding, single_row, few_rows]
