"""Maps that read across memory: the kernel that turns squares, and the transpositions that need not be made."""

from itertools import permutations

import numpy as np
from graphs import check, kernels, model, node, value, whole
from instruction_sets import check_every_set


def test_every_order_of_axes_and_ragged_squares():
    nodes, feeds = [], {"x": whole(7, 9, 17, 8)}
    for order in permutations(range(4)):
        nodes.append(node("Transpose", "x", f"y{len(nodes)}", perm=order))
    for shape in [(64, 64), (65, 129), (700, 6), (15, 333)]:
        feeds[name := f"x{len(nodes)}"] = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
        nodes.append(node("Transpose", name, f"y{len(nodes)}"))
    chosen = kernels(check_every_set(model(nodes, feeds, " ".join(one.output[0] for one in nodes)), feeds, tolerance=0))
    assert chosen.count("map.turned") == 18 + 4  # the orders that move the last axis, and the matrices


def test_turned_operands_beside_others_at_several_sizes():
    nodes = [
        node("Transpose", "a", "at", perm=[0, 2, 1]),
        node("Slice", "b one end last", "part"),
        node("Transpose", "part", "bt", perm=[0, 2, 1]),
        node("Mul", "at bt", "product"),
        node("Where", "keep product c", "chosen"),
        node("Less", "chosen c", "y"),
    ]
    inputs = [value("a", ["n", "h", 40]), value("b", ["n", "h", 41]), value("c", ["n", 40, "h"])]
    source = model(nodes, [*inputs, value("keep", [40, 1], bool)], "y chosen", {"one": [1], "end": [41], "last": [2]})
    feeds = [
        {"a": whole(n, h, 40), "b": whole(n, h, 41), "c": whole(n, 40, h), "keep": whole(40, 1) > -2}
        for n, h in [(2, 70), (1, 1), (0, 5), (3, 0), (1, 16)]
    ]
    assert "map.turned" in kernels(check(source, *feeds, tolerance=0))


def test_tokens_become_an_image_without_a_transposition():
    nodes = [
        node("Transpose", "tokens", "channels", perm=[0, 2, 1]),
        node("Reshape", "channels shape", "image"),
        node("Resize", ["image", "", "scales"], "large", mode="linear"),
        node("Conv", "large w", "mixed"),
        node("Transpose", "mixed", "y", perm=[0, 2, 3, 1]),
    ]
    feeds = {"tokens": whole(2, 15 * 12, 32)}
    constants = {"shape": [2, 32, 15, 12], "scales": np.float32([1, 1, 2, 2]), "w": whole(16, 32, 1, 1)}
    assert kernels(check(model(nodes, feeds, "y", constants), feeds)) == ["map.vector", "conv.direct"]


def test_a_group_norm_between_convolutions_keeps_the_channels_last():
    nodes = [
        node("Conv", "x w", "image"),
        node("Reshape", "image groups", "grouped"),
        node("InstanceNormalization", "grouped scale bias", "scores"),
        node("Shape", "image", "shape"),
        node("Reshape", "scores shape", "normalized"),
        node("Conv", "normalized v", "y"),
    ]
    constants = {"w": whole(24, 8, 1, 1), "v": whole(8, 24, 1, 1), "groups": [0, 4, -1]}
    constants |= {"scale": whole(4, seed=1), "bias": whole(4, seed=2)}
    source = model(nodes, [value("x", ["n", 8, "h", 50])], "y", constants)
    library = check(source, {"x": whole(2, 8, 33, 50)}, {"x": whole(1, 8, 1, 50)})
    assert kernels(library).count("map.turned") == 2  # of the input and of the output


def test_a_roll_is_a_view():
    nodes = [
        node("Slice", "x shift end rows", "head"),
        node("Slice", "x zero shift rows", "tail"),
        node("Concat", "head tail", "rolled", axis=1),
        node("Relu", "rolled", "y"),
    ]
    source = model(nodes, [value("x", [2, "h", 40])], "y", {"shift": [-3], "end": [1000], "zero": [0], "rows": [1]})
    assert len(kernels(check(source, *({"x": whole(2, h, 40)} for h in (11, 3, 2, 0)), tolerance=0))) == 1


def test_an_enlarged_image_is_transposed_before_it_is_large():
    nodes = [node("Conv", "x w", "small"), node("Resize", ["small", "", "scales"], "y", mode="linear")]
    feeds = {"x": whole(1, 8, 20, 21)}
    library = check(model(nodes, feeds, "y", {"w": whole(21, 8, 1, 1), "scales": np.float32([1, 1, 8, 8])}), feeds)
    assert kernels(library)[-2:] == ["map.turned", "map.vector"]
