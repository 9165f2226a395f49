"""Valid models on which one rewrite once undid the assumptions of another."""

import hosts
import ingot
import numpy as np
import pytest
from graphs import assert_same, build, check, load, model, node, value, whole


def test_indices_are_substituted_once_where_an_expression_folds():
    nodes = [
        node("Size", "x", "count"),
        node("Range", "zero count one", "positions"),
        # The cast folds only once the slice has bounded the positions.
        node("Mul", "positions seven", "spaced"),
        node("Cast", "spaced", "narrow", to=6),
        node("Slice", "narrow start end", "sliced"),
        # The choice folds only once the row is known.
        node("Add", "count seven", "limit"),
        node("Range", "seven limit one", "shifted"),
        node("Reshape", "shifted two_rows", "grid"),
        node("Where", "keep grid zero", "kept"),
        node("Gather", "kept one", "row"),
    ]
    constants = {
        "zero": 0,
        "one": 1,
        "seven": 7,
        "start": [1],
        "end": [4],
        "two_rows": [2, -1],
        "keep": [[False], [True]],
    }
    check(model(nodes, [value("x", [2, "n"])], "sliced row", constants), {"x": whole(2, 5)}, {"x": whole(2, 1)})


def test_a_depthwise_convolution_that_crops_its_expanded_input():
    feeds = {"x": whole(1, 16, 24, 24)}
    nodes = [node("Conv", "x expand", "wide"), node("ConvTranspose", "wide taps", "y", group=32, pads=[3, 3, 3, 3])]
    check(model(nodes, feeds, "y", {"expand": whole(32, 16, 1, 1), "taps": whole(32, 1, 3, 3)}), feeds)


def test_a_size_divided_by_a_size_of_zero_is_zero():
    nodes = [
        node("Size", "x", "count"),
        node("Shape", "x", "shape"),
        node("Div", "count shape", "quotients"),
        node("Add", "count one", "more"),
        node("Mod", "more shape", "remainders"),
    ]
    loaded = load(model(nodes, [value("x", ["n", "m"])], "quotients remainders", {"one": 1}))
    assert_same(loaded.run({"x": whole(2, 3)}), [np.int64([3, 2]), np.int64([1, 1])])
    assert_same(loaded.run({"x": whole(0, 3)}), [np.int64([0, 0]), np.int64([0, 1])])


def test_int32_arithmetic_on_positions_wraps_and_on_a_size_is_checked():
    nodes = [
        node("Size", "x", "count"),
        node("Cast", "count", "narrow", to=6),
        node("Range", "zero narrow one", "positions"),
        node("Mul", "positions large", "spaced"),
        node("Less", "spaced zero", "wrapped"),
        node("Mul", "narrow smaller", "scaled"),
        node("Less", "scaled zero", "negative"),
    ]
    numbers = {"zero": 0, "one": 1, "large": 2**30, "smaller": 2**28}
    source = model(nodes, [value("x", ["n"])], "wrapped negative", {name: np.int32(n) for name, n in numbers.items()})
    loaded = ingot.load(check(source, {"x": whole(7)}))
    with pytest.raises(ingot.Error, match="2147483648 does not fit in int32"):
        loaded.run({"x": whole(8)})


@pytest.mark.parametrize("spelling", ["nodes", "operator"])
@pytest.mark.parametrize("batch", [0, "b"])
def test_the_mask_of_an_empty_batch_is_not_read(spelling, batch):
    nodes = [node("Slice", "masks zero one", "mask")]
    if spelling == "operator":
        nodes += [node("Attention", "x x x mask", "y")]
    else:
        nodes += [node("Transpose", "x", "keys", perm=[0, 1, 3, 2]), node("MatMul", "x keys", "products")]
        nodes += [
            node("Where", "mask products low", "scores"),
            node("Softmax", "scores", "p"),
            node("MatMul", "p x", "y"),
        ]
    inputs = [value("x", [batch, 2, 8, 8]), value("masks", [batch, 1, 8, 8], bool)]
    source = model(nodes, inputs, "y", {"zero": [0], "one": [1], "low": np.float32(-30)}, opset=23)
    x = whole(0, 2, 8, 8)
    got, _ = hosts.ADDRESS_SANITIZER.infer(build(source, sanitize="address"), [x, np.ones((0, 1, 8, 8), bool)], [x])
    assert_same(got, [x])


def test_many_inputs_whose_sizes_have_different_names_are_added():
    count = 40
    nodes = [node("Add", [f"sum{term}", f"x{term}"], f"sum{term + 1}") for term in range(count)]
    inputs = [value("sum0", ["n", 3]), *(value(f"x{term}", [f"n{term}", 3]) for term in range(count))]
    feeds = [
        {one.name: whole(rows if position % 3 == 1 else 1, 3, seed=position) for position, one in enumerate(inputs)}
        for rows in (5, 1, 0)
    ]
    check(model(nodes, inputs, f"sum{count}"), *feeds)
