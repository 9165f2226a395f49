"""From a seed to a model with its feeds; putting cases side by side, and cutting them down."""

import dataclasses
from pathlib import Path

import graphs
import numpy as np
import onnx
from ingot._allowance import all_nodes

from differential import (
    arithmetic,
    classical,
    control_flow,
    foreign,
    large,
    layers,
    microsoft,
    movement,
    open_ranks,
    quantized,
)
from differential.builder import FEEDS, Builder, Unsuitable, fixed, need

OPSET = 21
MOST_ELEMENTS = 60_000
GLUE = arithmetic.SAME_SHAPE + movement.STEPS[:9]
EVERYTHING = arithmetic.SAME_SHAPE + arithmetic.OTHERS + movement.STEPS
IMAGES = "image", layers.IMAGE_STEPS * 2 + GLUE + arithmetic.SAME_SHAPE
TOKENS = "tokens", layers.TOKEN_STEPS * 2 + GLUE
THEMES = [
    IMAGES,
    ("image", layers.IMAGE_STEPS + layers.TOKEN_STEPS + EVERYTHING + foreign.STEPS * 2 + large.STEPS * 2),
    TOKENS,
    ("image", quantized.STEPS * 3 + GLUE),
    ("any", EVERYTHING + open_ranks.STEPS * 2),
    ("any", EVERYTHING + movement.STEPS),
    ("any", control_flow.STEPS * 3 + EVERYTHING),
    ("tokens", microsoft.STEPS * 2 + GLUE),
    ("tokens", classical.STEPS * 3 + GLUE),
]


@dataclasses.dataclass
class Case:
    """`exact` has each tensor that may serve as an output, and whether it must be equal to the last bit."""

    model: onnx.ModelProto
    feeds: list
    exact: dict

    @property
    def outputs(self):
        return [output.name for output in self.model.graph.output]

    def save(self, stem):
        copy = onnx.ModelProto()
        copy.CopyFrom(self.model)
        onnx.helper.set_model_props(copy, {name: "exact" for name in self.outputs if self.exact[name]})
        onnx.save(copy, f"{stem}.onnx")
        arrays = {f"{feed}/{name}": array for feed, feeds in enumerate(self.feeds) for name, array in feeds.items()}
        np.savez_compressed(f"{stem}.npz", **arrays)

    @staticmethod
    def load(path):
        source, arrays = onnx.load(path), np.load(Path(path).with_suffix(".npz"))
        feeds = [{port.name: arrays[f"{feed}/{port.name}"] for port in source.graph.input} for feed in range(FEEDS)]
        exact = {entry.key for entry in source.metadata_props}
        return Case(source, feeds, {output.name: output.name in exact for output in source.graph.output})


def model(*arguments):
    source = graphs.model(*arguments, opset=OPSET)
    source.opset_import.add(domain=classical.ML, version=5)
    source.opset_import.add(domain=microsoft.DOMAIN, version=1)
    return source


def first_shape(g, kind):
    def size(choices, dynamic):
        return tuple(g.pick(choices) for _ in range(FEEDS)) if g.chance(dynamic) else fixed(g.pick(choices))

    batch, dynamic = size([1] * 9 + [2, 2, 3, 0], 0.3), g.pick([0, 0, 0.7])
    if kind == "image":
        axes = g.pick([2] * 8 + [1, 3])
        return [
            batch,
            fixed(g.pick(g.channels)),
            *(size(range(1, 25 if axes < 3 else 7), dynamic) for _ in range(axes)),
        ]
    if kind == "tokens":
        return [batch, size([1, 2, 7, 16, 19, 33, 70], dynamic), fixed(g.pick(g.channels))]
    rank = g.pick([0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5])
    return [size([1, 2, 3, 4, 5, 6, 8, 9] * 2 + [0] + [16, 17, 33, 130] * (rank < 4), dynamic) for _ in range(rank)]


def add_step(g, steps):
    before = list(g.nodes), list(g.tensors)
    try:
        result = g.pick(steps)(g, g.pick(g.tensors[-1:] * 3 + g.tensors[-3:]))
        need(max(result.count) <= MOST_ELEMENTS)
        g.tensors.append(result)
        return True
    except Unsuitable:
        g.nodes, g.tensors = before
        return False


def region_of(g, array, whole_axes=()):
    starts = [0 if axis in whole_axes or g.chance(0.4) else g.between(0, n - 1) for axis, n in enumerate(array.shape)]
    return tuple(
        slice(start, None if axis in whole_axes or g.chance(0.4) else start + g.between(1, n))
        for axis, (start, n) in enumerate(zip(starts, array.shape, strict=True))
    )


def scatter(g, array, numbers):
    for _ in range(g.between(1, 3)):
        array.flat[g.between(0, array.size - 1)] = g.pick(numbers)


def harden(g, array):
    """What real inputs have and noise lacks: a hole in all channels, outliers, markers, flat rows, or tiny numbers."""
    # In 16 bits an outlier takes the digits of its row, as the manual says.
    kind = g.pick([0, 5]) if g.wide else g.between(0, 5)
    if kind <= 1:
        array[region_of(g, array, [1])] = 0
    elif kind == 2:
        scatter(g, array, [-9999, 30000, 2.0**30])
    elif kind == 3:
        array[region_of(g, array, [1])] = -9999
    elif kind == 4:
        array[region_of(g, array, [array.ndim - 1])] = g.pick([-23.025851, 200.7])
    else:
        array *= np.float32(2.0**-20)


def generate(seed, coarse_weights=False, wide=False):
    """The first input is noise in the first feed, has harder numbers in the second, and often NaN or infinities in the
    third. A `wide` graph is for `--precision`."""
    g = Builder(seed, coarse_weights, wide)
    themes = [IMAGES, IMAGES, TOKENS] if wide else THEMES
    kind, steps = themes[seed % len(themes)]
    while max((first := g.input(first_shape(g, kind))).count) > MOST_ELEMENTS // 2:
        pass
    g.tensors.append(first)
    steps = steps + [arithmetic.neutral] * (len(steps) // 16)
    for _ in range(g.between(2, 7)):
        while not add_step(g, steps):
            pass
    read = {name for node in g.nodes for name in names_read_by(node)}
    outputs = [x.name for x in g.tensors[1:] if x.name not in read or g.chance(0.12)] + [g.tensors[-1].name]
    _, hard, undefined = (feeds[first.name] for feeds in g.feeds)
    if hard.size > 0:
        harden(g, hard)
    if undefined.size > 0 and g.chance(0.6):
        scatter(g, undefined, [np.inf, -np.inf, np.nan])
    whole = Case(model(g.nodes, g.inputs, "", g.constants), g.feeds, {x.name: x.exact for x in g.tensors})
    return part_of(whole, list(dict.fromkeys(outputs)))


def single_step(step, seed):
    """A case of that step alone, on a small batch of images."""
    g = Builder(seed)
    sizes = g.pick([fixed(2), (1, 3, 2)]), g.pick([fixed(7), fixed(1)]), fixed(g.pick([2, 4])), fixed(g.pick([3, 4]))
    g.tensors.append(step(g, g.input(sizes)))
    whole = Case(model(g.nodes, g.inputs, "", g.constants), g.feeds, {x.name: x.exact for x in g.tensors})
    return part_of(whole, list(whole.exact))


def names_read_by(node):
    return [*node.input, *(name for item in node.attribute for inner in all_nodes(item.g) for name in inner.input)]


def part_of(case, outputs, new_inputs=()):
    """What `outputs` depend on. The tensors that `new_inputs` declare are no longer computed, and must be fed."""
    graph, cut = case.model.graph, {port.name for port in new_inputs}
    needed, nodes = set(outputs), []
    for node in reversed(graph.node):
        if needed.intersection(node.output) - cut:
            nodes.insert(0, node)
            needed.update(names_read_by(node))
    made = {name for node in nodes for name in node.output}
    inputs = [port for port in [*graph.input, *new_inputs] if port.name in needed - made]
    source = model(nodes, inputs, " ".join(outputs))
    source.graph.initializer.extend(tensor for tensor in graph.initializer if tensor.name in needed)
    return Case(source, [{port.name: feeds[port.name] for port in inputs} for feeds in case.feeds], case.exact)


def side_by_side(cases):
    """One model that holds them all. It compiles in a fraction of the time that they would take apart."""
    source = model([], [], "")
    for case in cases:
        source.graph.MergeFrom(case.model.graph)
    feeds = [{name: array for case in cases for name, array in case.feeds[feed].items()} for feed in range(FEEDS)]
    return Case(source, feeds, {name: exact for case in cases for name, exact in case.exact.items()})
