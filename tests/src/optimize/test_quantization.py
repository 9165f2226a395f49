"""Quantized models as tools write them: their answers, and that they stay in integers."""

import ingot
import numpy as np
import pytest
from graphs import assert_same, build, check, kernels, model, node, random, reference, value


class Network:
    """Writes the Q/DQ form. Scales are powers of two unless `jitter` is set, so floats give the exact answer too."""

    def __init__(self, dtype=np.uint8, jitter=0.0):
        self.nodes, self.constants, self.dtype, self.jitter = [], {}, dtype, jitter
        self.rng = np.random.default_rng(1)

    def add(self, op, *inputs, **attributes):
        names = []
        for given in inputs:
            names.append(given if isinstance(given, str) else f"c{len(self.constants)}")
            if not isinstance(given, str):
                self.constants[names[-1]] = given
        self.nodes.append(node(op, names, f"v{len(self.nodes)}", **attributes))
        return self.nodes[-1].output[0]

    def rounded(self, name, scale, zero):
        parameters = np.float32(scale * (1 + self.jitter)), self.dtype(zero + np.iinfo(self.dtype).min)
        return self.add("DequantizeLinear", self.add("QuantizeLinear", name, *parameters), *parameters)

    def weights(self, *shape):
        scales = (2.0 ** self.rng.integers(-10, -7, shape[0]) * (1 - self.jitter)).astype(np.float32)
        stored = self.rng.integers(-128, 128, shape).astype(np.int8)
        bias = self.rng.integers(-900, 900, shape[0]).astype(np.int32)
        return (
            self.add("DequantizeLinear", stored, scales, np.zeros(shape[0], np.int8), axis=0),
            self.add("DequantizeLinear", bias, scales / 16, axis=0),
        )

    def model(self, inputs, *outputs):
        return model(self.nodes, inputs, " ".join(outputs), self.constants)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_a_residual_network_stays_in_bytes(dtype):
    net = Network(dtype)
    x = net.rounded("x", 1 / 32, 121)
    x = net.rounded(net.add("Relu", net.add("Conv", x, *net.weights(24, 3, 3, 3), pads=[1] * 4)), 1 / 32, 3)
    x = net.rounded(net.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 1 / 32, 3)
    skip = net.rounded(net.add("Conv", x, *net.weights(40, 24, 1, 1)), 1 / 16, 131)
    x = net.rounded(net.add("Conv", x, *net.weights(24, 1, 3, 3), group=24, pads=[1] * 4), 1 / 32, 100)
    x = net.rounded(net.add("Conv", x, *net.weights(40, 24, 1, 1)), 1 / 16, 127)
    features = net.rounded(net.add("Add", x, skip), 1 / 8, 77)
    x = net.rounded(net.add("Flatten", net.add("GlobalMaxPool", features)), 1 / 8, 77)
    scores = net.rounded(net.add("Gemm", x, *net.weights(10, 40), transB=1), 1 / 4, 128)
    feeds = {"x": random(2, 3, 21, 18)}
    chosen = kernels(check(net.model(feeds, features, scores), feeds, tolerance=0))
    start = chosen.index("conv.int8")
    assert ["reduce" if name.startswith("reduce") else name for name in chosen[start : start + 5]] == [
        "conv.int8",
        "reduce",
        "conv.int8",
        "conv.int8_depthwise",
        "conv.int8",
    ]
    assert "matmul.int8" in chosen


def test_any_scale_is_within_one_step_and_the_same_on_every_processor():
    net = Network(jitter=0.137)
    x = net.rounded("x", 1 / 32, 121)
    parts = [net.add("Conv", x, *net.weights(filters, 8, 3, 3)) for filters in (16, 7)]
    result = net.rounded(net.add("Concat", *parts, axis=1), 1 / 16, 101)
    feeds = {"x": random(1, 8, 20, 20)}
    source = net.model(feeds, result)
    library = build(source, cpu="baseline,native")
    got = ingot.load(library).run(feeds)
    steps = np.abs(got[0] - reference(source, feeds)[0]) / (1.137 / 16)
    assert steps.max() < 1.001
    assert (steps > 0).mean() < 1e-3
    assert_same(ingot.load(library, instruction_set="baseline").run(feeds), got, tolerance=0)


def test_weights_that_the_graph_quantizes_and_layers_that_stay_in_floats():
    net = Network(np.int8)
    x = net.rounded("x", 1 / 32, 121)

    def trained(*shape):
        return net.rounded(net.add("Identity", random(*shape) / 4), 1 / 128, 128)

    clipped = net.add("Clip", net.add("Conv", x, trained(33, 8, 1, 1)), np.float32(0), np.float32(1.5))
    rows = net.add("Transpose", x, perm=[0, 2, 3, 1])
    volume = net.add("Unsqueeze", x, np.array([2]))
    results = [
        clipped,
        net.add("MatMul", rows, trained(8, 5)),
        net.add("ConvTranspose", x, trained(8, 4, 2, 2), strides=[2, 2]),
        net.add("Conv", volume, trained(4, 8, 1, 3, 3)),
        net.add("MatMul", x, x),
    ]
    source = net.model([value("x", ["n", 8, "s", "s"])], *(net.rounded(name, 1 / 8, 99) for name in results))
    library = check(source, {"x": random(1, 8, 3, 3)}, {"x": random(2, 8, 15, 15)}, tolerance=0, exact=True)
    assert {"conv.int8", "matmul.int8"} <= set(kernels(library))


def test_quantizing_rounds_ties_to_even_before_the_zero_point_and_saturates():
    x = np.tile(np.float32([0.5, 1.5, 2.5, -0.5, -1.5, 0.49999997, 1e10, -1e10, np.inf, -np.inf, 300, -300]), 400)
    zeros = {"u8": np.uint8(7), "i8": np.int8(-3), "u16": np.uint16(65001), "i16": np.int16(-32001)}
    nodes = [node("QuantizeLinear", f"x one {name}", f"y{name}") for name in zeros]
    source = model(nodes, {"x": x}, " ".join(f"y{name}" for name in zeros), {"one": np.float32(1), **zeros}, opset=21)
    wanted = [np.clip(np.rint(x) + z, np.iinfo(z).min, np.iinfo(z).max).astype(z.dtype) for z in zeros.values()]
    assert_same(ingot.load(build(source)).run({"x": x}), wanted)


def test_dynamic_quantization_feeds_an_integer_product():
    nodes = [
        node("DynamicQuantizeLinear", "x", "q scale zero"),
        node("MatMulInteger", "q w zero", "sums"),
        node("Cast", "sums", "floats", to=1),
        node("Mul", "floats scale", "y"),
    ]
    weights = np.random.default_rng(0).integers(-64, 65, (50, 21)).astype(np.int8)
    source = model(nodes, [value("x", ["rows", 50])], "y q scale zero", {"w": weights})
    late_extreme = random(333, 50)
    late_extreme[-1, -1] = -9
    feeds = [random(1, 50), late_extreme, np.abs(random(3, 50)), -np.abs(random(3, 50)), np.zeros((2, 50), np.float32)]
    assert kernels(check(source, *({"x": x} for x in feeds), tolerance=0)).count("matmul.int8") == 1


def test_qlinear_operators_with_a_scale_for_each_filter():
    rng = np.random.default_rng(2)
    constants = {
        "xs": np.float32(0.021),
        "xz": np.uint8(119),
        "w": rng.integers(-64, 65, (18, 5, 3, 3)).astype(np.int8),
        "m": rng.integers(-64, 65, (9, 18)).astype(np.int8),
        "ws": rng.uniform(0.001, 0.004, 18).astype(np.float32),
        "wz": np.zeros(18, np.int8),
        "ys": np.float32(0.017),
        "yz": np.uint8(131),
        "bias": rng.integers(-5000, 5000, 18).astype(np.int32),
    }
    nodes = [
        node("QLinearConv", "x xs xz w ws wz ys yz bias", "y", pads=[1, 0, 1, 2]),
        node("QLinearMatMul", "x xs xz m ws wz ys yz", "p"),
    ]
    feeds = {"x": rng.integers(0, 256, (2, 5, 8, 9)).astype(np.uint8)}
    assert {"conv.int8", "matmul.int8"} <= set(kernels(check(model(nodes, feeds, "y p", constants), feeds)))


def test_fed_weights_and_a_zero_point_for_each_row():
    rng = np.random.default_rng(3)
    shapes = {"a": (4, 70), "b": (70, 3), "az": (4,), "bz": (3,)}
    feeds = {name: rng.integers(0, 256, shape).astype(np.uint8) for name, shape in shapes.items()}
    a, b, az, bz = (array.astype(np.int32) for array in feeds.values())
    library = build(model([node("MatMulInteger", "a b az bz", "y")], feeds, "y"))
    assert_same(ingot.load(library).run(feeds), [(a - az[:, None]) @ (b - bz)])


@pytest.mark.parametrize(
    ("scale", "zero", "attributes", "message"),
    [
        (np.ones(5, np.float32), np.zeros(5, np.uint8), {}, "has 5 elements for an axis of size 6"),
        (np.float32(1), np.int8(0), {}, "zero point is int8 but the quantized values are uint8"),
        (
            np.ones((2, 2), np.float32),
            np.zeros((2, 2), np.uint8),
            {"block_size": 2},
            "number of blocks differ: 2 and 3",
        ),
    ],
)
def test_parameters_that_do_not_fit_are_refused(scale, zero, attributes, message):
    nodes = [node("DequantizeLinear", "x s z", "y", **attributes)]
    with pytest.raises(ingot.Error, match=message):
        build(model(nodes, [value("x", [2, 6], np.uint8)], "y", {"s": scale, "z": zero}, opset=21))
