"""Resize, GridSample and the other operators that interpolate, against ONNX Runtime."""

import itertools

import ingot
import numpy as np
import pytest
from graphs import assert_same, build, check, kernels, load, model, node, random, value, whole

COORDINATES = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


def many(op, inputs, variants):
    """One node for each set of attributes, and the names of their outputs."""
    nodes = [node(op, inputs, f"y{index}", **attributes) for index, attributes in enumerate(variants)]
    return nodes, " ".join(each.output[0] for each in nodes)


def test_resize_to_sizes_given_at_run_time():
    variants = [
        {"mode": mode, "coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
        for coordinates, rounding in zip(COORDINATES, itertools.cycle(ROUNDINGS))
        for mode in ("nearest", "linear", "cubic")
    ]
    variants += [{"mode": "cubic", "exclude_outside": 1, "cubic_coeff_a": -0.5}]
    nodes, outputs = many("Resize", ["x", "", "", "sizes"], [each | {"axes": [2, 3]} for each in variants])
    source = model(nodes, [value("x", [1, 2, "h", "w"]), value("sizes", [2], np.int64)], outputs, opset=19)
    cases = [((5, 7), (13, 16)), ((16, 9), (5, 4)), ((1, 4), (3, 8)), ((6, 5), (6, 11))]
    check(source, *({"x": random(1, 2, *shape), "sizes": np.array(sizes)} for shape, sizes in cases))


def test_resize_by_constant_scales():
    scales = {"double": [1, 1, 2, 2], "triple": [1, 1, 3, 1], "uneven": [1, 1, 0.7, 1.5]}
    nodes = [
        node("Resize", ["x", "", name], f"{name}_{index}", **attributes)
        for name in scales
        for index, attributes in enumerate(
            [
                {"mode": "linear"},
                {"mode": "nearest"},
                {"mode": "nearest", "coordinate_transformation_mode": "asymmetric"},
            ]
        )
    ]
    constants = {name: np.float32(numbers) for name, numbers in scales.items()}
    source = model(nodes, [value("x", [1, 19, "h", 9])], " ".join(each.output[0] for each in nodes), constants)
    check(source, {"x": random(1, 19, 10, 9)}, {"x": random(1, 19, 3, 9)})


def test_upsample_and_the_first_resize():
    x = {"x": random(1, 2, 5, 4)}
    nodes, outputs = many("Upsample", "x", [{"mode": mode, "scales": [1, 1, 2.5, 2]} for mode in ("nearest", "linear")])
    check(model(nodes, x, outputs, opset=7), x)
    nodes, outputs = many("Resize", "x scales", [{"mode": "nearest"}, {"mode": "linear"}])
    check(model(nodes, x, outputs, {"scales": np.float32([1, 1, 0.6, 1.75])}, opset=10), x)


def test_nearest_upsampling_joins_the_convolution_before_the_sum():
    nodes = [
        node("Conv", "fine w", "lateral"),
        node("Conv", "coarse w", "top"),
        node(
            "Resize", ["top", "", "scales"], "grown", coordinate_transformation_mode="asymmetric", nearest_mode="floor"
        ),
        node("Add", "lateral grown", "sum"),
        node("Conv", "sum w", "y"),
    ]
    feeds = {"fine": whole(1, 16, 24, 24), "coarse": whole(1, 16, 12, 12)}
    library = check(model(nodes, feeds, "y", {"w": whole(16, 16, 1, 1), "scales": np.float32([1, 1, 2, 2])}), feeds)
    # Three convolutions, a transpose for each input and the output, and at most one map for both resizing and sum.
    assert len(kernels(library)) <= 7


def test_resized_bytes_are_rounded_and_saturate():
    x = {"x": np.uint8([[[[0, 0, 255, 255]]]])}
    resize = node("Resize", ["x", "", "scales"], "y", mode="cubic", coordinate_transformation_mode="asymmetric")
    [got] = load(model([resize], x, "y", {"scales": np.float32([1, 1, 1, 2])})).run(x)
    assert got.ravel().tolist() == [0, 0, 0, 128, 255, 255, 255, 255]


def test_scales_at_run_time_keep_channels_apart_and_are_checked():
    x = np.float32([1, 3, np.inf, np.inf]).reshape(1, 2, 1, 2)
    resize = node("Resize", ["x", "", "scales"], "y", mode="linear")
    loaded = load(model([resize], [value("x", x.shape), value("scales", [4])], "y"))
    [got] = loaded.run({"x": x, "scales": np.float32([1, 1, 1, 2])})
    assert got[0, 0, 0].tolist() == [1, 1.5, 2.5, 3]
    for bad in (0, -1, np.nan, 1e30):
        with pytest.raises(ingot.Error, match=r"scale must be above 0|resized axis would be"):
            loaded.run({"x": x, "scales": np.float32([1, 1, 1, bad])})


def test_grid_sample():
    variants = [
        {"mode": mode, "padding_mode": padding, "align_corners": index % 2}
        for index, (mode, padding) in enumerate(
            itertools.product(["nearest", "linear", "cubic"], ["zeros", "border", "reflection"])
        )
    ]
    nodes, outputs = many("GridSample", "x grid", variants)
    source = model(nodes, [value("x", [2, 11, "h", "w"]), value("grid", [2, "n", 5, 2])], outputs, opset=20)
    feeds = {"x": random(2, 11, 6, 9), "grid": 1.5 * random(2, 7, 5, 2)}
    loaded = ingot.load(check(source, feeds, tolerance=2e-5))
    wild = np.resize(np.float32([np.nan, np.inf, -np.inf, 1e30, -1e19, 0]), (2, 1, 5, 2))
    nearest_with_zeros, *_ = loaded.run(feeds | {"grid": wild})
    assert not nearest_with_zeros.any()


def test_deform_conv_equals_torchvision():
    import torch
    from torchvision.ops import deform_conv2d

    feeds = {"x": random(2, 12, 9, 8), "offset": 2 * random(2, 36, 5, 6), "mask": random(2, 18, 5, 6)}
    constants = {"w": random(10, 6, 3, 2), "bias": random(10)}
    conv = node(
        "DeformConv",
        "x w offset bias mask",
        "y",
        group=2,
        offset_group=3,
        strides=[2, 1],
        dilations=[1, 2],
        pads=[1, 0, 1, 0],
    )
    x, offset, mask, w, bias = map(torch.from_numpy, (feeds | constants).values())
    wanted = deform_conv2d(x, offset, w, bias, (2, 1), (1, 0), (1, 2), mask).numpy()
    assert_same(load(model([conv], feeds, "y", constants, opset=19)).run(feeds), [wanted])


def test_col2im_and_affine_grid():
    nodes = [
        node("Col2Im", "columns image block", "folded", strides=[2, 1], dilations=[1, 2], pads=[1, 0, 0, 1]),
        node("AffineGrid", "theta size", "grid"),
        node("AffineGrid", "theta size", "corners", align_corners=1),
    ]
    feeds = {"columns": whole(2, 18, 15), "theta": random(2, 2, 3)}
    constants = {"image": [7, 6], "block": [3, 2], "size": [2, 1, 4, 5]}
    check(model(nodes, feeds, "folded grid corners", constants, opset=20), feeds)


@pytest.mark.parametrize(
    ("inputs", "attributes", "message"),
    [
        (["x"], {}, "neither scales nor sizes"),
        (["x", "", "three"], {}, "needs 4 scales, not 3"),
        (["x", "", "three"], {"axes": [1, 2, -2]}, "axis 2 is listed twice"),
    ],
)
def test_malformed_resize_is_refused(inputs, attributes, message):
    source = model([node("Resize", inputs, "y", **attributes)], [value("x", [1, 1, 2, 2])], "y", {"three": random(3)})
    with pytest.raises(ingot.Error, match=message):
        build(source)
