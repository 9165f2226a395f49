"""Operators where implementations disagree or an old opset differs, against answers worked out from the definitions."""

import functools
import math
from dataclasses import dataclass, field

import numpy as np
import onnx
import pytest
from graphs import assert_same, graph, load, model, node, value, whole

F, INT = np.float32, np.int64
HUGE = np.iinfo(INT).max


@dataclass
class Stored:
    """An operand that is a weight, or with `in_node` a Constant. Plain arrays are fed, and None is left out."""

    array: np.ndarray
    in_node: bool = False


@dataclass
class Corner:
    opset: int
    op: str
    operands: list
    wanted: np.ndarray | list
    attributes: dict = field(default_factory=dict)
    tolerance: float = 1e-6


def image(*rows):
    return F(rows)[None, None]


NOTHING, LINE, TABLE, FLAT = F([]), F([5, 6, 7, 8, 9]), F([[4, 1, 7], [2, 9, 3]]), np.zeros((1, 4, 2), F)
RAMP = image(*[[100 * y + x for x in range(5)] for y in range(5)])  # bilinear sampling gives 100 y + x anywhere
WIDER, TWICE = Stored(INT([1, 1, 1, 6])), Stored(F([1, 1, 1, 2]))
SMALL, DOUBLED = image([3, 4, 5]), image([3, 3, 4, 4, 5, 5])
UNSHIFTED = {"coordinate_transformation_mode": "output_half_pixel"}


def roi_align(opset, box, bins, source=RAMP, **attributes):
    sizes = {"output_height": 1, "output_width": len(bins), "sampling_ratio": 1}
    return Corner(opset, "RoiAlign", [source, F([box]), INT([0])], image(bins), sizes | attributes)


def tied_boxes(spacing, kept):
    boxes = F([[[0, spacing * k, 1, spacing * k + 1] for k in range(70)]])
    operands = [boxes, np.full((1, 1, 70), 0.5, F), Stored(INT([HUGE])), Stored(F([0.3]))]
    return Corner(17, "NonMaxSuppression", operands, INT([[0, 0, k] for k in kept]))


def slices():
    cases = {
        "back_to_lowest": (-1, -HUGE - 1, -1, [9, 8, 7, 6, 5]),
        "back_to_next_lowest": (-1, -HUGE, -2, [9, 7, 5]),
        "back_to_zero": (-1, 0, -1, [9, 8, 7, 6]),
        "back_to_highest": (-1, HUGE, -1, [9, 8, 7, 6, 5]),
        "on_to_highest": (1, HUGE, 3, [6, 9]),
    }
    for name, (start, end, step, wanted) in cases.items():
        for kind, wrap in [("fed", np.asarray), ("stored", Stored)]:
            operands = [LINE, wrap(INT([start])), wrap(INT([end])), Stored(INT([0])), wrap(INT([step]))]
            yield f"slice_{name}_{kind}", Corner(17, "Slice", operands, F(wanted))


def softmaxes():
    """Before opset 13 they span every axis from the given one."""
    for opset, attributes, spanned in [
        (11, {}, (1, 2)),
        (11, {"axis": 1}, (1, 2)),
        (13, {}, (2,)),
        (13, {"axis": 1}, (1,)),
    ]:
        count = math.prod(FLAT.shape[axis] for axis in spanned)
        first = np.indices(FLAT.shape)[list(spanned)].sum(axis=0) == 0
        for op, wanted in {
            "Softmax": FLAT + 1 / count,
            "LogSoftmax": FLAT - math.log(count),
            "Hardmax": F(first),
        }.items():
            yield f"{op}_{opset}_axis_{attributes.get('axis')}", Corner(opset, op, [FLAT], wanted, attributes)


def rounded_up_pools():
    window = {"kernel_shape": [2], "strides": [2], "ceil_mode": 1}
    for opset in 17, 22:
        padded, counted = window | {"pads": [1, 1]}, window | {"count_include_pad": 1}
        yield f"no_window_starts_in_padding_{opset}", Corner(opset, "MaxPool", [F([[LINE]])], F([[[5, 7, 9]]]), padded)
        yield (
            f"overhang_is_not_counted_{opset}",
            Corner(opset, "AveragePool", [F([[LINE]])], F([[[5.5, 7.5, 9]]]), counted),
        )


BYTES = np.full((2, 96), 255, np.uint8), np.full((96, 2), -128, np.int8)
CORNERS = {
    "resize_skips_by_name": Corner(13, "Resize", [SMALL, None, None, WIDER], DOUBLED),
    "resize_skips_by_empty_weights": Corner(11, "Resize", [SMALL, Stored(NOTHING), Stored(NOTHING), WIDER], DOUBLED),
    "resize_skips_by_empty_constants": Corner(11, "Resize", [SMALL, *[Stored(NOTHING, True)] * 2, WIDER], DOUBLED),
    "clip_skips_by_name": Corner(13, "Clip", [F([-70, 70]), None, Stored(F(6))], F([-70, 6])),
    "unsqueeze_11": Corner(11, "Unsqueeze", [TABLE], TABLE[None, :, :, None], {"axes": [0, -1]}),
    "squeeze_11": Corner(11, "Squeeze", [SMALL], SMALL[0], {"axes": [0]}),
    "split_11": Corner(11, "Split", [LINE], [LINE[:4], LINE[4:]], {"split": [4, 1]}),
    "reduce_sum_11": Corner(11, "ReduceSum", [TABLE], F([[6, 10, 10]]), {"axes": [0]}),
    "clip_10": Corner(10, "Clip", [LINE], F([6, 6, 7, 8, 8]), {"min": 6.0, "max": 8.0}),
    "pad_10": Corner(10, "Pad", [LINE], F([*LINE, -1, -1]), {"pads": [0, 2], "value": -1.0}),
    "slice_9": Corner(9, "Slice", [TABLE], TABLE[:, :2], {"starts": [0], "ends": [-1], "axes": [1]}),
    "top_k_9": Corner(9, "TopK", [TABLE], [F([[7, 4], [9, 3]]), INT([[2, 0], [1, 2]])], {"k": 2}),
    "resize_nearest": Corner(17, "Resize", [SMALL, None, Stored(F([1, 1, 2, 2]))], DOUBLED.repeat(2, axis=2)),
    "resize_linear": Corner(17, "Resize", [image([0, 8]), None, TWICE], image([0, 2, 6, 8]), {"mode": "linear"}),
    # Half way between pixels the cubic's weights are -3/32, 19/32, 19/32 and -3/32.
    "resize_cubic": Corner(
        17,
        "Resize",
        [image([0, 0, 64, 0, 0]), None, TWICE],
        image([0, -6, 0, 38, 64, 38, 0, -6, 0, 0]),
        {"mode": "cubic", "coordinate_transformation_mode": "asymmetric"},
    ),
    "roi_align_16_shifts": roi_align(16, [1, 2, 5, 4], [251.5, 253.5]),
    "roi_align_16_allows_a_point": roi_align(16, [2, 3, 2, 3], [251.5]),
    "roi_align_10_stays": roi_align(10, [0, 2, 4, 4], [301, 303]),
    "roi_align_10_widens_a_point": roi_align(10, [2, 3, 2, 3], [352.5]),
    "roi_align_unshifted_stays": roi_align(16, [0, 2, 4, 4], [301, 303], **UNSHIFTED),
    "roi_align_unshifted_widens_a_point": roi_align(16, [2, 3, 2, 3], [352.5], **UNSHIFTED),
    "roi_align_max_of_terms": roi_align(16, [0, 0, 1, 1], [3], image([4, 8], [12, 4]), mode="max", **UNSHIFTED),
    "roi_pool_rounds_halves_up_and_includes_the_end": Corner(
        17, "MaxRoiPool", [RAMP, F([[0, 0, 0, 10, 2]])], image([103]), {"pooled_shape": [1, 1], "spatial_scale": 0.25}
    ),
    "roi_pool_outside": Corner(
        17, "MaxRoiPool", [RAMP + 1, F([[0, 7, 7, 9, 9]])], image([0]), {"pooled_shape": [1, 1]}
    ),
    "nms_first_of_equals_suppresses": tied_boxes(0, [0]),
    "nms_equals_keep_their_order": tied_boxes(3, range(70)),
    "integer_division": Corner(17, "Div", [INT([7, -7, 1, 12]), INT([2, 2, 9, 4])], INT([3, -3, 0, 3])),
    "softmax_masked": Corner(17, "Softmax", [F([3, -np.inf, 3])], F([0.5, 0, 0.5]), tolerance=0),
    "softmax_long_mask": Corner(17, "Softmax", [F([-np.inf] * 777 + [-5])], F([0] * 777 + [1]), tolerance=0),
    "softmax_lowest_float": Corner(17, "Softmax", [np.full(4, np.finfo(F).min)], np.full(4, 0.25, F)),
    "bytes_do_not_saturate_fed": Corner(17, "MatMulInteger", list(BYTES), np.full((2, 2), -255 * 128 * 96, np.int32)),
    "bytes_do_not_saturate_stored": Corner(
        17, "MatMulInteger", [BYTES[0], Stored(BYTES[1])], np.full((2, 2), -255 * 128 * 96, np.int32)
    ),
    **dict(slices()),
    **dict(softmaxes()),
    **dict(rounded_up_pools()),
}


def listed(wanted):
    return wanted if isinstance(wanted, list) else [wanted]


@functools.cache
def results_in(opset):
    """All corners of one opset share a model."""
    nodes, feeds, weights, outputs = [], {}, {}, []
    for name, corner in ((name, corner) for name, corner in CORNERS.items() if corner.opset == opset):
        names = ["" if operand is None else f"{name}.in{k}" for k, operand in enumerate(corner.operands)]
        for own, operand in zip(names, corner.operands, strict=True):
            if isinstance(operand, np.ndarray):
                feeds[own] = operand
            elif operand and operand.in_node:
                nodes.append(node("Constant", "", own, value=onnx.numpy_helper.from_array(operand.array)))
            elif operand:
                weights[own] = operand.array
        results = [f"{name}.{k}" for k in range(len(listed(corner.wanted)))]
        nodes.append(node(corner.op, names, results, **corner.attributes))
        outputs += results
    return dict(zip(outputs, load(model(nodes, feeds, " ".join(outputs), weights, opset)).run(feeds), strict=True))


@pytest.mark.parametrize("name", CORNERS)
def test_one_node(name):
    corner = CORNERS[name]
    wanted = listed(corner.wanted)
    assert_same([results_in(corner.opset)[f"{name}.{k}"] for k in range(len(wanted))], wanted, corner.tolerance)


def test_largest_trip_count_is_only_a_bound():
    steps = [node("Mul", "i i", "square"), node("Less", "square bound", "again")]
    body = graph(steps, [value("i", [], INT), value("going", [], bool)], "again square")
    nodes = [node("Loop", "trips begin", "y", body=body)]
    loaded = load(model(nodes, [value("begin", [], bool)], "y", {"trips": INT(HUGE), "bound": INT(10)}))
    assert_same(loaded.run({"begin": np.array(True)}), [INT([0, 1, 4, 9, 16])])
    assert_same(loaded.run({"begin": np.array(False)}), [INT([])])


def test_number_of_detections_goes_through_zero():
    nodes = [
        node("NonMaxSuppression", "boxes scores most overlap least", "kept"),
        node("Gather", "kept last", "which", axis=1),
        node("Gather", "kept first", "images", axis=1),
        node("Squeeze", "boxes", "all"),
        node("Gather", "all which", "rois"),
        node("RoiAlign", "features rois images", "crops", output_height=3, output_width=3, sampling_ratio=2),
        node("Conv", "crops filters", "mixed"),
        node("ConvTranspose", "mixed spread", "masks", strides=[2, 2]),
        node("Flatten", "masks", "rows"),
        node("Gemm", "rows classes", "logits"),
    ]
    boxes = F([[1 + 2 * k, 1, 2 + 2 * k, 3] for k in range(4)])
    weights = {"most": INT([9]), "overlap": F([0.4]), "least": F([0.5]), "first": INT(0), "last": INT(2)}
    weights |= {"filters": np.ones((2, 3, 1, 1), F), "spread": np.ones((2, 1, 2, 2), F), "classes": whole(36, 5)}
    inputs = [value("boxes", [1, 4, 4]), value("scores", [1, 1, 4]), value("features", [1, 3, 10, 10])]
    loaded = load(model(nodes, inputs, "rois masks logits", weights))
    for level, scores, order in [(1, [6, 9, 7, 8], [1, 3, 2, 0]), (2, [1, 2, 3, 4], []), (3, [9, 1, 8, 7], [0, 2, 3])]:
        masks = np.full((len(order), 1, 6, 6), 6 * level, F)
        feeds = {"boxes": boxes[None], "scores": F([[scores]]) / 10, "features": np.full((1, 3, 10, 10), level, F)}
        assert_same(loaded.run(feeds), [boxes[order], masks, masks.reshape(-1, 36) @ weights["classes"]])


def test_maximum_of_no_elements():
    loaded = load(model([node("ReduceMax", "x", "y", keepdims=0)], [value("x", ["n", 3])], "y"))
    assert_same(loaded.run({"x": TABLE}) + loaded.run({"x": TABLE[:0]}), [np.array(9, F), np.array(-np.inf, F)])


def test_fully_masked_softmax_is_nan_that_can_be_replaced():
    nodes = [node("Softmax", "x", "weights"), node("IsNaN", "weights", "void"), node("Where", "void fill weights", "y")]
    feeds = {"x": F([[-np.inf] * 4, [1] * 4])}
    got = load(model(nodes, feeds, "weights y", {"fill": F(-1)})).run(feeds)
    assert_same(got, [F([[np.nan] * 4, [0.25] * 4]), F([[-1] * 4, [0.25] * 4])])


def test_half_precision_squares_do_not_overflow_between_nodes():
    nodes = [
        node("ReduceMean", "x", "m"),
        node("Sub", "x m", "d"),
        node("Pow", "d power", "squares"),
        node("ReduceMean", "squares", "v"),
        node("Add", "v tiny", "safe"),
        node("Sqrt", "safe", "spread"),
        node("Div", "d spread", "y"),
    ]
    feeds = {"x": np.float16([0, 2000, 0, 2000])}
    got = load(model(nodes, feeds, "y", {"power": np.float16(2), "tiny": np.float16(1e-3)})).run(feeds)
    assert_same(got, [np.float16([-1, 1, -1, 1])], tolerance=1e-3)


def test_cast_to_half_precision_and_back_rounds():
    nodes = [node("Cast", "x", "h", to=onnx.TensorProto.FLOAT16), node("Cast", "h", "y", to=onnx.TensorProto.FLOAT)]
    feeds = {"x": F([0.99999, 4098, 4102, 65519, -65520])}
    assert_same(load(model(nodes, feeds, "y")).run(feeds), [F([1, 4096, 4104, 65504, -np.inf])], tolerance=0)
