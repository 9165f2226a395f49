"""The operators of MMDeploy and TensorRT, against torchvision and against their rules written out in NumPy."""

import ingot
import numpy as np
import pytest
import torch
import torchvision
from graphs import assert_same, build, load, model, node, random, value

F, INT, INT32 = np.float32, np.int64, np.int32


def run(op, feeds, outputs="y", domain="mmdeploy", dynamic=(), **attributes):
    """The first axis of the inputs in `dynamic` is left open."""
    inputs = [value(name, [None, *x.shape[1:]] if name in dynamic else x.shape, x.dtype) for name, x in feeds.items()]
    source = model([node(op, list(feeds), outputs, domain=domain, **attributes)], inputs, outputs, opset=11)
    return load(source).run(feeds)


def tensors(*arrays):
    return map(torch.from_numpy, arrays)


def boxes_in(side, *shape):
    corners = np.random.default_rng(shape).uniform(0, side / 2, (*shape, 4)).astype(F)
    corners[..., 2:] += corners[..., :2]
    return corners


def overlap(a, b, extra=0):
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]) + extra, 0))
    return shared / (np.prod(a[2:] - a[:2] + extra) + np.prod(b[2:] - b[:2] + extra) - shared)


def detections(boxes, scores, least, most, count, background=-1, agnostic=False, considered=None, extra=0):
    """For `boxes [boxes, classes, 4]` and `scores [boxes, classes]`: rows of a box, a score, a class and a place."""
    kept = []
    for place, label in sorted(np.ndindex(scores.shape), key=lambda at: -scores[at]):
        box, score = boxes[place, label % boxes.shape[1]], scores[place, label]
        rivals = [row[:4] for row in kept if agnostic or row[5] == label]
        among_best = considered is None or (scores[:, label] > score).sum() < considered
        if (
            score > least
            and label != background
            and among_best
            and all(overlap(box, one, extra) <= most for one in rivals)
        ):
            kept.append(F([*box, score, label, place * boxes.shape[1] + label % boxes.shape[1]]))
    return F(kept[:count]).reshape(-1, 7)


def padded(images, count, label):
    """The numbers of detections, and their rows with padding."""
    filler = F([[0, 0, 0, 0, 0, label, -1]] * count)
    return INT32([len(rows) for rows in images]), np.stack([np.concatenate([rows, filler])[:count] for rows in images])


@pytest.mark.parametrize(
    ("variants", "count", "settings"),
    [
        (None, 12, {"background_class": 1}),
        (3, 200, {"score_activation": 1}),
        (None, 30, {"class_agnostic": 1, "box_coding": [1]}),
        (1, 9, {"box_coding": 1, "anchors": 1}),
        (None, 9, {"anchors": 2}),
    ],
)
def test_efficient_nms(variants, count, settings):
    settings = dict(settings)
    corners, raw = boxes_in(20, 2, 40, variants or 1), random(2, 40, 3)
    given, feeds = corners, {}
    if centred := "box_coding" in settings:
        given = np.concatenate([(corners[..., :2] + corners[..., 2:]) / 2, corners[..., 2:] - corners[..., :2]], -1)
    if images := settings.pop("anchors", 0):
        anchors = feeds["anchors"] = boxes_in(4, images, 40) * F(0.01) + F([0, 0, 1, 1] if centred else 0)
        base = anchors[:, :, None]
        if centred:
            given = np.concatenate([given[..., :2] - base[..., :2], given[..., 2:]], -1) / np.tile(base[..., 2:], 2)
            given[..., 2:] = np.log(given[..., 2:])
        else:
            corners = corners + base
    feeds = {"boxes": given if variants else given[:, :, 0], "scores": raw} | feeds
    limits = {"score_threshold": 0.4, "iou_threshold": 0.3, "max_output_boxes": count, "plugin_version": "1"}
    got = run("EfficientNMS_TRT", feeds, "n b s c", "TRT", ("boxes", "scores"), **limits, **settings)
    scores = 1 / (1 + np.exp(-raw)) if "score_activation" in settings else raw
    rules = 0.4, 0.3, count, settings.get("background_class", -1), "class_agnostic" in settings
    counts, rows = padded([detections(*image, *rules) for image in zip(corners, scores, strict=True)], count, 0)
    assert_same(got, [counts[:, None], rows[..., :4], rows[..., 4], INT32(rows[..., 5])])


def test_efficient_nms_at_its_thresholds():
    feeds = {"boxes": F([[[0, 0, 2, 1], [0, 0, 1, 1], [5, 5, 6, 6]]]), "scores": F([[[1], [0.75], [0.5]]])}
    got = run("EfficientNMS_TRT", feeds, "n b s c", "", score_threshold=0.5, iou_threshold=0.5, max_output_boxes=3)
    assert_same(got[2:3], [F([[1, 0.5, 0]])])


@pytest.mark.parametrize(("op", "variants", "normalized"), [("BatchedNMS_TRT", 1, 1), ("BatchedNMSDynamic_TRT", 3, 0)])
def test_batched_nms(op, variants, normalized):
    boxes, scores = boxes_in(1.5 if normalized else 9, 2, 40, variants), random(2, 40, 3)
    form = {"shareLocation": variants == 1, "numClasses": 3, "isNormalized": normalized, "backgroundLabelId": 0}
    limits = {"topK": 14, "keepTopK": 14, "scoreThreshold": 0.1, "iouThreshold": 0.2}
    got = run(op, {"boxes": boxes, "scores": scores}, "n b s c", "", **form, **limits)
    rules = {"background": 0, "considered": 14, "extra": 1 - normalized}
    counts, rows = padded(
        [detections(*image, 0.1, 0.2, 14, **rules) for image in zip(boxes, scores, strict=True)], 14, -1
    )
    corners = rows[..., :4].clip(0, 1) if normalized else rows[..., :4]
    assert_same(got, [counts[:, None] if "Dynamic" in op else counts, corners, rows[..., 4], rows[..., 5]])


@pytest.mark.parametrize("variants", [1, 3])
def test_batched_nms_of_mmdeploy(variants):
    boxes, scores = boxes_in(20, 2, 30, variants), random(2, 30, 3)
    form = {"num_classes": 3, "background_label_id": -1, "is_normalized": 0, "clip_boxes": 0, "return_index": 1}
    limits = {"topk": 50, "keep_topk": 40, "score_threshold": 0.5, "iou_threshold": 0.4}
    got = run("TRTBatchedNMS", {"boxes": boxes, "scores": scores}, "dets labels places", **form, **limits)
    rows = padded([detections(*image, 0.5, 0.4, 40) for image in zip(boxes, scores, strict=True)], 40, -1)[1]
    assert_same(got, [rows[..., :5], INT32(rows[..., 5]), INT32(rows[..., 6])])


def test_nms_of_mmcv():
    boxes, scores = boxes_in(9, 30), random(30)
    kept = INT(detections(boxes[:, None], scores[:, None], -np.inf, 0.3, 30, extra=1)[:, 6])
    rule = {"domain": "mmcv", "iou_threshold": 0.3, "offset": 1}
    assert_same(run("NonMaxSuppression", {"boxes": boxes, "scores": scores}, **rule), [kept])
    batched = {"boxes": boxes[None], "scores": scores[None, None]}
    [got] = run("NonMaxSuppression", batched, max_output_boxes_per_class=3, center_point_box=0, **rule)
    assert got.tolist() == [[0, 0, place] for place in kept[:3]]


@pytest.mark.parametrize(("mode", "padding"), [(0, 2), (1, 1), (2, 0)])
def test_grid_sampler(mode, padding):
    x, grid = random(2, 3, 5, 4), random(2, 3, 6, 2)
    got = run("grid_sampler", {"x": x, "grid": grid}, interpolation_mode=mode, padding_mode=padding, align_corners=0)
    assert_same(got, [torch.grid_sampler(*tensors(x, grid), mode, padding, False).numpy()])


def test_deformable_convolutions():
    x, offsets, mask, w, bias = (
        random(2, 4, 7, 6),
        random(2, 24, 4, 4),
        random(2, 12, 4, 4),
        random(6, 2, 3, 2),
        random(6),
    )
    form = {"stride": [2, 1], "dilation": [1, 2], "groups": 2, "deform_groups": 2}
    feeds = {"x": x, "offsets": offsets, "mask": mask, "w": w, "bias": bias}
    got = run("MMCVModulatedDeformConv2d", feeds, domain="mmcv", padding=[1, 0], **form)
    got += run("MMCVDeformConv2d", {"x": x, "offsets": offsets, "w": w}, padding=[1, 1, 0, 0], **form)
    x, offsets, mask, w, bias = tensors(x, offsets, mask, w, bias)
    wanted = [
        torchvision.ops.deform_conv2d(x, offsets, w, one, (2, 1), (1, 0), (1, 2), other).numpy()
        for one, other in [(bias, mask), (None, None)]
    ]
    assert_same(got, wanted)


def regions_in(side, count):
    return np.concatenate([F(np.arange(count) % 2)[:, None], boxes_in(side, count)], 1)


def aligned_bins(x, region, scale, ratio, aligned, largest):
    """One region in 2 by 3 bins. A finer grid with one sample in each bin has all the samples."""
    sides = (region[[4, 3]] - region[[2, 1]]) * scale
    down, across = [ratio] * 2 if ratio else INT(np.ceil((sides if aligned else np.maximum(sides, 1)) / [2, 3]))
    samples = torchvision.ops.roi_align(*tensors(x, region[None]), (2 * down, 3 * across), scale, 1, aligned).numpy()
    return (np.max if largest else np.mean)(samples.reshape(-1, 2, down, 3, across), (2, 4))


@pytest.mark.parametrize(("mode", "ratio", "aligned"), [("avg", 0, 1), ("max", 0, 1), ("max", 2, 0)])
def test_roi_align(mode, ratio, aligned):
    x, regions = random(2, 3, 9, 8), regions_in(30, 7) - F([0, 4, 4, 4, 4])
    form = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5, "sampling_ratio": ratio, "aligned": aligned}
    got = run("MMCVRoiAlign", {"x": x, "regions": regions}, domain="mmcv", dynamic=["regions"], mode=mode, **form)
    assert_same(got, [np.stack([aligned_bins(x, one, 0.5, ratio, bool(aligned), mode == "max") for one in regions])])


@pytest.mark.parametrize("factor", [-1.0, 1.5])
def test_multi_level_roi_align(factor):
    regions, maps = regions_in(64, 20), {f"map{level}": random(2, 3, 16 >> level, 16 >> level) for level in range(4)}
    form = {"output_height": 2, "output_width": 3, "finest_scale": 5, "featmap_strides": [4.0, 8.0, 16.0, 32.0]}
    got = run("MMCVMultiLevelRoiAlign", {"regions": regions} | maps, pool_mode=1, roi_scale_factor=factor, **form)
    sides, centres = regions[:, 3:] - regions[:, 1:3], (regions[:, 3:] + regions[:, 1:3]) / 2
    levels = INT(np.floor(np.log2(np.sqrt(sides.prod(1)) / 5)).clip(0, 3))
    assert set(levels) == {0, 1, 2}
    if factor > 0:
        reach = (sides + 1) * F(factor / 2) - F(0.5)
        regions = np.concatenate([regions[:, :1], centres - reach, centres + reach], 1)
    wanted = [
        aligned_bins(maps[f"map{k}"], one, 0.25 / 2**k, 0, True, False) for one, k in zip(regions, levels, strict=True)
    ]
    assert_same(got, [np.stack(wanted)])


def test_deformable_attention():
    sides, starts = INT([[4, 5], [2, 3]]), INT([0, 20])
    values, places, weights = random(2, 26, 2, 3), random(2, 7, 2, 2, 4, 2) / 2 + F(0.5), random(2, 7, 2, 2, 4)
    feeds = {"values": values, "sides": sides, "starts": starts, "places": places, "weights": weights}
    wanted = np.zeros((2, 7, 2, 3), F)
    for level, head in np.ndindex(2, 2):
        pixels = values[:, starts[level] : starts[level] + sides[level].prod(), head].reshape(2, *sides[level], 3)
        samples = torch.grid_sampler(
            *tensors(pixels.transpose(0, 3, 1, 2), places[:, :, head, level] * 2 - 1), 0, 0, False
        )
        wanted[:, :, head] += np.einsum("bcqp,bqp->bqc", samples.numpy(), weights[:, :, head, level])
    assert_same(run("MMCVMultiScaleDeformableAttention", feeds, im2col_step=64), [wanted.reshape(2, 7, 6)])


def test_small_helpers_of_mmdeploy():
    x, picks, anchors = random(2, 3, 4, 5), INT32([[2, 0], [1, 1]]), random(2, 4)
    nodes = [node("MMCVCornerPool", "x", f"pool{mode}", domain="mmcv", mode=mode) for mode in range(4)]
    nodes += [
        node("GatherTopk", "x picks", "picked", domain="mmdeploy"),
        node("GridPriorsTRT", "anchors three picks", "priors", domain="mmdeploy", stride_h=8, stride_w=4),
        node("TRTInstanceNormalization", "x three three", "normed", domain="mmdeploy", epsilon=0.0),
    ]
    feeds = {"x": x, "picks": picks, "anchors": anchors, "three": np.ones(3, F)}
    got = load(model(nodes, feeds, " ".join(one.output[0] for one in nodes), opset=11)).run(feeds)
    pools = [np.flip(np.maximum.accumulate(np.flip(x, flip), axis), flip) for axis in (2, 3) for flip in (axis, ())]
    priors = np.concatenate([anchors + F([4 * column, 8 * row] * 2) for row, column in np.ndindex(3, 2)])
    normed = (x - x.mean((2, 3), keepdims=True)) / x.std((2, 3), keepdims=True) + 1
    assert_same(got, [*pools, x[[[0], [1]], picks], priors, normed])


def test_plugin_without_its_limit_is_refused():
    only = node("EfficientNMS_TRT", "boxes scores", "n b s c", name="head", score_threshold=0.5, iou_threshold=0.5)
    with pytest.raises(ingot.Error, match=r"'head'.*'max_output_boxes' is missing"):
        build(model([only], [value("boxes", [1, 3, 4]), value("scores", [1, 3, 2])], "n"))
