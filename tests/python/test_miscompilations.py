"""Valid models on which one rewrite once undid the assumptions of another."""

from graphs import check, model, node, value, whole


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
