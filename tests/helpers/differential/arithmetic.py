"""Steps that compute element by element, and reductions. Each keeps its result near the size of 1."""

import math

import numpy as np
import onnx

from differential.builder import F32, ONE, Tensor, each, fixed, need, product

INTEGERS = [np.int32, np.int64, np.uint8, np.int8]


def cast(g, x, dtype):
    return x.then(g.op("Cast", x, to=onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))), dtype=dtype)


def floats(g, x):
    if x.dtype.kind in "iu":
        x = x.then(g.op("Mod", x, x.dtype.type(5)))
    return x if x.dtype == F32 else cast(g, x, F32)


def activation(g, x):
    x = floats(g, x)
    exact = ["Relu", "Relu", "Relu", "Abs", "Neg", "LeakyRelu"]
    rounded = ["Sigmoid", "Tanh", "Erf", "HardSwish", "HardSigmoid", "Softplus", "Softsign", "Elu", "Gelu", "Sin"]
    op = g.pick(exact + rounded)
    return x.then(g.op(op, x), exact=op in exact)


def spelled_function(g, x):
    """Diamonds, which read their operand twice."""
    x, kind = floats(g, x), g.between(0, 5)
    if kind == 0:
        return x.then(g.op("Mul", x, g.op("Sigmoid", x)), exact=False)
    if kind == 1:
        return x.then(g.op("Clip", x, g.pick(["", -1.0, 0.0]), g.pick([0.75, 6.0])))
    if kind == 2:
        return x.then(g.op("Div", x, g.op("Sqrt", g.op("Add", g.op("Mul", x, x), 1.0))))
    if kind == 3:
        return x.then(g.op("Log", g.op("Add", g.op("Exp", g.op("Neg", g.op("Abs", x))), 0.5)), exact=False)
    if kind == 4:
        return x.then(g.op("Pow", g.op("Tanh", x), g.pick([0.0, 1.0, 2.0, 3.0, 5.0])), exact=False)
    return x.then(g.op("Where", g.op("Less", x, 0.0), g.op("Mul", x, 0.25), x))


def neutral(g, x):
    """What tempts a simplifier, and is wrong to simplify for an infinity or NaN."""
    x = floats(g, x)
    op, other = g.pick([("Mul", 0.0), ("Mul", 1.0), ("Add", 0.0), ("Sub", 0.0), ("Div", 1.0), ("Sub", x), ("Max", x)])
    return x.then(g.op(op, *([other, x] if op != "Div" and g.chance(0.4) else [x, other])))


def binary(g, x):
    x = floats(g, x)
    y, op = g.broadcast_partner(x), g.pick(["Add", "Add", "Sub", "Mul", "Mul", "Div", "Max", "Min"])
    if op == "Div":
        return x.then(g.op(op, x, g.op("Add", g.op("Abs", y), 1.0)), exact=y.exact)
    operands = [x, g.op("Clip", y, -1.5, 1.5) if op == "Mul" else y]
    g.random.shuffle(operands)
    return x.then(g.op(op, *operands), exact=y.exact)


def jump(g, x):
    x = floats(g, x)
    need(x.exact)
    if g.chance(0.4):
        return cast(g, cast(g, x, g.pick([np.float16, np.float64, np.bool_])), F32)
    return x.then(g.op(g.pick(["Floor", "Ceil", "Round", "Sign"]), x))


def condition(g, x):
    if x.dtype == np.bool_:
        return x.then(g.op(g.pick(["And", "Or", "Xor"]), g.op("Not", x), g.broadcast_partner(x)))
    x = x if x.dtype in (np.int32, np.int64) else floats(g, x)
    y = g.broadcast_partner(x)
    need(x.exact and y.exact)
    return x.then(g.op(g.pick(["Less", "LessOrEqual", "Equal", "Greater", "GreaterOrEqual"]), x, y), dtype=np.bool_)


def choice(g, x):
    x = floats(g, x)
    y, mask = g.broadcast_partner(x), g.broadcast_partner(x.then("", dtype=np.bool_))
    return x.then(g.op("Where", mask, *g.pick([(x, y), (y, x)])), exact=y.exact)


def integers(g, x):
    need(x.exact)
    if x.dtype.kind == "f":
        x = cast(g, x.then(g.op("Mul", g.op("Clip", floats(g, x), -64.0, 64.0), 16.0), dtype=F32), np.int32)
    return cast(g, x, g.pick(INTEGERS)) if x.dtype.kind == "b" or g.chance(0.4) else x


def integer_arithmetic(g, x):
    x = integers(g, x)
    op = g.pick(["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "BitwiseAnd", "BitwiseOr", "BitwiseXor"])
    if op in ("Div", "Mod"):
        divisor = x.dtype.type(g.pick([1, 2, 3, 8, -3 if x.dtype.kind == "i" else 7]))
        return x.then(g.op(op, x, divisor, **({"fmod": g.between(0, 1)} if op == "Mod" else {})))
    return x.then(g.op(op, x, g.broadcast_partner(x)))


def doubles(g, x):
    wide = cast(g, floats(g, x), np.float64)
    op = g.pick(["Tanh", "Sigmoid", "Abs", "Softmax"])
    need(x.rank > 0)
    return wide.then(g.op(op, g.op("Add", wide, g.data((), np.float64))), exact=op == "Abs")


def reduced(x, axes, keep):
    return [ONE if axis in axes else size for axis, size in enumerate(x.shape) if keep or axis not in axes]


def reduction(g, x):
    x = x if x.dtype == np.int32 else floats(g, x)
    axes, keep = sorted({g.axis(x) for _ in range(g.between(1, 3))}), g.between(0, 1)
    counts, is_float = product([x.shape[axis] for axis in axes]), x.dtype == F32
    op = g.pick(["ReduceSum", "ReduceMax", "ReduceMin"] + ["ReduceMean", "ReduceMean", "ReduceL2"] * is_float)
    need(min(counts) > 0 or op == "ReduceSum")
    # A sum of large integers would overflow, and ONNX Runtime then saturates.
    source = x if is_float else g.op("Mod", x, np.int32(1000), fmod=1)
    result = g.op(op, source, [g.spelled(x, axis) for axis in axes], keepdims=keep)
    if is_float and op in ("ReduceSum", "ReduceL2"):
        result = g.op("Mul", result, 2.0 ** -math.ceil(math.log2(max(*counts, 1))))
    return x.then(result, reduced(x, axes, keep), exact=not is_float or op in ("ReduceMax", "ReduceMin"))


def centring(g, x):
    x, axis = floats(g, x), g.axis(x)
    need(min(x.shape[axis]) > 0)
    op = g.pick(["ReduceMean", "ReduceMax"])
    return x.then(g.op("Sub", x, g.op(op, x, g.integers([axis]))), exact=op == "ReduceMax")


def position(g, x):
    x, axis, keep = floats(g, x), g.axis(x), g.between(0, 1)
    need(x.exact and min(x.count) > 0)
    found = g.op(g.pick(["ArgMax", "ArgMin"]), x, axis=axis, keepdims=keep, select_last_index=g.between(0, 1))
    return x.then(found, reduced(x, [axis], keep), np.int64)


def cumulative(g, x):
    x, axis = floats(g, x), g.axis(x)
    sums = g.op("CumSum", x, axis, exclusive=g.between(0, 1), reverse=g.between(0, 1))
    return x.then(g.op("Div", sums, float(max(*x.shape[axis], 1))), exact=False)


def size_arithmetic(g, x):
    """The compiler does this symbolically, and a size may be zero."""
    need(x.rank > 0)
    dtype = np.dtype(g.pick([np.int64, np.int64, np.int32]))
    terms = [cast(g, Tensor(g.size(x, g.axis(x)), (ONE,)), dtype).name for _ in range(2)]
    for _ in range(g.between(1, 4)):
        op = g.pick(["Add", "Sub", "Mul", "Mul", "Div", "Mod", "Min", "Max"])
        other = g.pick([g.pick(terms), dtype.type(g.pick([1, 2, 3, 7, -2, 64]))])
        if op in ("Div", "Mod") and isinstance(other, str):
            other = g.op("Max", other, dtype.type(1))
        terms.append(g.op(op, g.pick(terms[-2:]), other))
    return cast(g, Tensor(g.op("Concat", *terms[-2:], axis=0), (fixed(2),), dtype), np.int64)


def ramp(g, x):
    """Positions along the last axis, as masks and position encodings are made."""
    x = floats(g, x)
    need(x.rank > 0)
    steps = Tensor(g.op("Range", 0, g.op("Gather", g.op("Shape", x), -1), 1), x.shape[-1:], np.dtype(np.int64))
    steps = cast(g, steps, g.pick([np.int64, np.int32]))
    first, factor = (steps.dtype.type(g.pick(numbers)) for numbers in ([0, 1, 5], [2, 3, -2, 2**30 + 1]))
    shifted = steps.then(g.op(g.pick(["Div", "Mod", "Mul"]), g.op("Sub", steps, first), factor))
    return x.then(g.op("Add", x, floats(g, shifted)))


def numerical(g, x):
    x, kind = floats(g, x), g.between(0, 2)
    if kind == 0:  # The numbers differ between runtimes, but not their range.
        return x.then(g.op("Add", x, g.op("Floor", g.op("RandomUniformLike", x, low=1.0, high=1.5))))
    x = g.with_rank(x, 3)
    need(min(x.count) > 0)
    if kind == 1:
        side = min(*x.shape[1], *x.shape[2], 3)
        corner = g.op("Slice", g.op("Tanh", x), [0, 0], [side, side], [1, 2])
        return x.then(g.op("Det", corner), x.shape[:1], exact=False)
    need(max(x.shape[1]) <= 40)
    spectrum = g.op("DFT", g.op("Slice", x, [0], [1], [2]), "", 1, onesided=(half := g.between(0, 1)))
    bins = each(lambda size: size // 2 + 1 if half else size, x.shape[1])
    return x.then(g.op("Div", spectrum, float(max(x.shape[1]))), [x.shape[0], bins, fixed(2)], exact=False)


SAME_SHAPE = [activation, activation, spelled_function, binary, binary, binary, neutral, jump, choice, centring]
OTHERS = [condition, integer_arithmetic, integer_arithmetic, doubles, reduction, reduction, position, cumulative]
OTHERS += [size_arithmetic, ramp, numerical]
