"""Seeded random graphs that aim at the passes: fusion, layout changes, views, shared buffers and tuned kernels.

python tests/python/random_graphs.py FIRST LAST     # compares those seeds with ONNX Runtime
"""

import sys
from dataclasses import dataclass

import ingot
import numpy as np
from graphs import assert_same, build, model, node, reference, value

CHANNELS = [1, 2, 3, 4, 7, 8, 16, 17, 24, 32, 40]


@dataclass(frozen=True)
class Image:
    """A tensor of rank 4. Those with the same `place` have the same batch, height and width."""

    name: str
    channels: int
    place: tuple


class Generator:
    """Only continuous functions are used, so that a rounding difference cannot grow into another answer."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.nodes, self.constants = [], {}
        self.images = [Image("x", self.pick(CHANNELS), ())]

    def pick(self, items):
        return items[self.rng.integers(len(items))]

    def constant(self, data):
        self.constants[name := f"c{len(self.constants)}"] = data
        return name

    def weights(self, *shape, fan_in=1):
        return self.constant((self.rng.standard_normal(shape) / fan_in**0.5).astype(np.float32))

    def ints(self, *numbers):
        return self.constant(np.array(numbers, np.int64))

    def add(self, op, *inputs, **attributes):
        self.nodes.append(node(op, list(inputs), name := f"t{len(self.nodes)}", **attributes))
        return name

    def window(self, x):
        """Padded so that it fits any input, and the place that it leads to."""
        taps = self.pick([(1, 1), (1, 1), (3, 3), (3, 3), (5, 5), (1, 3), (2, 2)])
        stride = self.pick([1, 1, 1, 2])
        pads = [(size - 1) // 2 for size in taps] + [size // 2 for size in taps]
        return taps, {"strides": [stride] * 2, "pads": pads}, (*x.place, "half") if stride == 2 else x.place

    def conv(self, x):
        taps, window, place = self.window(x)
        groups = self.pick([1, 1, x.channels, 2 - x.channels % 2])
        filters = x.channels if groups == x.channels else groups * self.pick(CHANNELS)
        weights = self.weights(filters, x.channels // groups, *taps, fan_in=x.channels // groups * np.prod(taps))
        return self.add("Conv", x.name, weights, self.weights(filters), group=groups, **window), filters, place

    def grow(self, x):
        if x.place.count("double") > x.place.count("half"):
            return self.pool(x)
        if self.pick([False, True]):
            scales = self.constant(np.array([1, 1, 2, 2], np.float32))
            return (
                self.add("Resize", x.name, "", scales, mode=self.pick(["nearest", "linear"])),
                x.channels,
                (*x.place, "double"),
            )
        filters, (taps, pad) = self.pick(CHANNELS), self.pick([(2, 0), (4, 1)])
        weights = self.weights(x.channels, filters, taps, taps, fan_in=x.channels)
        return self.add("ConvTranspose", x.name, weights, strides=[2, 2], pads=[pad] * 4), filters, (*x.place, "double")

    def pool(self, x):
        taps, window, place = self.window(x)
        return self.add(self.pick(["MaxPool", "AveragePool"]), x.name, kernel_shape=taps, **window), x.channels, place

    def activate(self, x):
        op = self.pick(["Relu", "Sigmoid", "Tanh", "Erf", "HardSwish", "LeakyRelu", "Abs", "Neg", "Softplus"])
        return self.add(op, x.name), x.channels, x.place

    def combine(self, x):
        others = [y.name for y in self.images if y.place == x.place and y.channels in (1, x.channels)]
        other = self.pick([*others, *others, self.weights(x.channels, 1, 1), self.weights()])
        op = self.pick(["Add", "Sub", "Mul", "Max", "Min"])
        operands = self.rng.permutation([x.name, self.add("Tanh", other) if op == "Mul" else other])
        return self.add(op, *map(str, operands)), x.channels, x.place

    def choose(self, x):
        other = self.pick([y.name for y in self.images if (y.place, y.channels) == (x.place, x.channels)])
        return self.add("Where", self.add("Less", x.name, other), x.name, other), x.channels, x.place

    def excite(self, x):
        axes = self.pick([(2, 3), (2, 3), (1,), (3,), (1, 2)])
        summary = self.add(self.pick(["ReduceMean", "ReduceMax"]), x.name, self.ints(*axes))
        return self.add("Mul", x.name, self.add("Sigmoid", summary)), x.channels, x.place

    def join(self, x):
        parts = [x, *(self.pick([y for y in self.images if y.place == x.place]) for _ in range(self.pick([1, 2])))]
        return self.add("Concat", *(y.name for y in parts), axis=1), sum(y.channels for y in parts), x.place

    def cut(self, x):
        start, step = int(self.rng.integers(x.channels)), self.pick([1, 1, 2, -1])
        end = x.channels if step > 0 else -x.channels - 1
        count = len(range(x.channels)[start:end:step])
        return self.add("Slice", x.name, *(self.ints(n) for n in (start, end, 1, step))), count, x.place

    def move(self, x):
        kind = self.pick(["swap", "flip", "pad"])
        if kind == "swap":
            return self.add("Transpose", x.name, perm=[0, 1, 3, 2]), x.channels, (*x.place, kind)
        if kind == "flip":
            bounds = (-1, -(2**63), self.pick([2, 3]), -1)
            return self.add("Slice", x.name, *map(self.ints, bounds)), x.channels, x.place
        padded = self.add("Pad", x.name, self.ints(0, 0, 1, 0, 0, 0, 1, 2), mode=self.pick(["constant", "edge"]))
        return padded, x.channels, (*x.place, kind)

    def tokens(self, x):
        """As a vision transformer sees an image."""
        rows = self.add("Transpose", self.add("Reshape", x.name, self.ints(0, 0, -1)), perm=[0, 2, 1])
        kind = self.pick(["dense", "norm", "attend", "softmax"])
        if kind == "dense":
            rows = self.add("MatMul", rows, self.weights(x.channels, x.channels, fan_in=x.channels))
        elif kind == "norm":
            rows = self.add("LayerNormalization", rows, self.weights(x.channels), self.weights(x.channels), epsilon=0.5)
        elif kind == "attend":
            keys = self.add("Transpose", self.add("Tanh", rows), perm=[0, 2, 1])
            scores = self.add("Div", self.add("MatMul", rows, keys), self.constant(np.float32(x.channels)))
            rows = self.add("MatMul", self.add("Softmax", scores), rows)
        else:
            rows = self.add("Softmax", rows, axis=self.pick([1, 2]))
        planes = self.add("Transpose", rows, perm=[0, 2, 1])
        return self.add("Reshape", planes, self.add("Shape", x.name)), x.channels, x.place

    def case(self):
        """The model, and the feeds to try."""
        steps = [self.conv] * 4 + [self.activate, self.combine] * 3 + [self.grow, self.pool, self.choose, self.excite]
        steps += [self.join, self.cut, self.move, self.tokens]
        for _ in range(self.rng.integers(4, 22)):
            self.images.append(Image(*self.pick(steps)(self.pick(self.images[-3:]))))
        read = {name for each in self.nodes for name in each.input}
        outputs = [x.name for x in self.images[1:] if x.name not in read or self.rng.random() < 0.1]

        channels = self.images[0].channels
        shapes = [(self.pick([1, 1, 2]), channels, *map(int, self.rng.integers(1, 24, 2))) for _ in range(3)]
        dynamic = self.pick([(), (), (0,), (2, 3), (0, 2, 3)])
        shapes = [[(shape if axis in dynamic else shapes[0])[axis] for axis in range(4)] for shape in shapes]
        declared = [f"size{axis}" if axis in dynamic else shapes[0][axis] for axis in range(4)]
        feeds = [{"x": self.rng.standard_normal(shape).astype(np.float32)} for shape in shapes]
        return model(self.nodes, [value("x", declared)], " ".join(outputs), self.constants), feeds


def check_seed(seed):
    source, all_feeds = Generator(seed).case()
    loaded = ingot.load(build(source, cpu=["native", "native", "avx2", "baseline"][seed % 4]), threads=1 + seed % 3)
    for feeds in all_feeds:
        # A value can cancel to nearly nothing, so the error is taken against the inputs' size of 1 at the least.
        got, wanted = (
            [np.append(x, np.float32(1)) for x in outputs] + [np.array(x.shape) for x in outputs]
            for outputs in (loaded.run(feeds), reference(source, feeds))
        )
        assert_same(got, wanted, 1e-4)


if __name__ == "__main__":
    failed = []
    for number in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        try:
            check_seed(number)
        except (AssertionError, ingot.Error) as error:
            failed.append(number)
            print(f"seed {number}: {' '.join(str(error).split())[-400:]}", flush=True)
    sys.exit(f"failed: {failed}" if failed else 0)
