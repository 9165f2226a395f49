"""The operators on boxes, and those that select by value."""

import ingot
import numpy as np
import pytest
from graphs import assert_same, build, check, kernels, load, model, node, random, reference, value, whole
from instruction_sets import VARIANTS

INT64_MAX = 2**63 - 1


def boxes_within(side, *shape, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(-0.2 * side, 1.2 * side, (*shape, 4)).astype(np.float32)


def ordered(boxes):
    return np.concatenate([np.minimum(boxes[..., :2], boxes[..., 2:]), np.maximum(boxes[..., :2], boxes[..., 2:])], -1)


def test_top_k_puts_the_lower_index_first():
    nodes = [
        node("TopK", "x k", "high at_high", axis=1),
        node("TopK", "x k", "low at_low", axis=1, largest=0),
        node("Cast", "x", "integers", to=7),
        node("TopK", "integers k", "most at_most", axis=1),
    ]
    inputs = [value("x", [2, "n", 3]), value("k", [1], np.int64)]
    source = model(nodes, inputs, "high at_high low at_low most at_most")
    rising = np.arange(2 * 500 * 3, dtype=np.float32).reshape(2, 500, 3)
    cases = [(whole(2, 700, 3), 150), (100 * random(2, 5000, 3), 7), (rising, 1), (whole(2, 9, 3), 9), (rising, 0)]
    loaded = ingot.load(check(source, *({"x": x, "k": np.array([k])} for x, k in cases)))

    special = np.float32([0.0, np.nan, -np.inf, -0.0, np.inf, np.nan] + [-1] * 40)
    got = loaded.run({"x": np.tile(special[:, None], (2, 1, 3)), "k": np.array([5])})
    assert (got[1][1, :, 2].tolist(), got[3][1, :, 2].tolist()) == ([1, 5, 4, 0, 3], [2, 6, 7, 8, 9])
    for k in (-1, 501, INT64_MAX):
        with pytest.raises(ingot.Error, match=f"K is {k}, but the axis has 500 elements"):
            loaded.run({"x": rising, "k": np.array([k])})


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64, np.uint8])
def test_top_k_of_long_rows_in_any_distribution(dtype):
    nodes = [node("TopK", "x k", "high at_high"), node("TopK", "x k", "low at_low", largest=0)]
    loaded = load(model(nodes, [value("x", [5, 3001], dtype), value("k", [1], np.int64)], "at_high at_low"))
    noise, steps = random(3001).astype(np.float64), np.arange(3001)
    rows = np.stack([noise * 50, np.sign(noise) * 2.0 ** (steps % 61), steps, steps // 1000, np.round(noise)])
    x = (np.abs(rows) % 256 if dtype == np.uint8 else rows).astype(dtype)
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    for k in (1, 17, 300, 3001):
        wanted = [np.argsort(keys, kind="stable")[:, :k] for keys in (-ranks, ranks)]
        assert_same(loaded.run({"x": x, "k": np.array([k])}), wanted)


def test_top_few_of_many_rows():
    ks = {"k1": [1], "k3": [3], "k16": [16]}
    nodes = [node("TopK", f"x {k}", f"v{k}{up} {k}{up}", axis=1, largest=up) for k in ks for up in (0, 1)]
    library = build(model(nodes, [value("x", ["a", "n", "b"])], " ".join(one.output[1] for one in nodes), ks), VARIANTS)
    choices = np.float32([np.nan, -np.nan, np.inf, -np.inf, 0, -0.0, 1e-40, -1e-40, 1, -1, 2])
    for shape in [(37, 16, 1), (3, 45, 21), (1, 20, 1), (9, 2100, 1), (2, 17, 2)]:
        for x in random(*shape), np.random.default_rng(0).choice(choices, shape), np.full(shape, choices[0]):
            ranks = np.unique(x, return_inverse=True)[1].reshape(shape)
            wanted = [np.argsort(keys, 1, kind="stable")[:, :k] for (k,) in ks.values() for keys in (ranks, -ranks)]
            for variant in VARIANTS:
                assert_same(ingot.load(library, threads=2, instruction_set=variant).run({"x": x}), wanted)


def test_non_zero_compress_and_unique():
    nodes = [
        node("NonZero", "x", "where"),
        node("Compress", "x keep", "rows", axis=0),
        node("Compress", "x keep", "elements"),
        node("Unique", "x", "a b c d"),
        node("Unique", "x", "e f g h", axis=0, sorted=0),
    ]
    source = model(nodes, [value("x", ["n", 2]), value("keep", ["m"], bool)], "where rows elements a b c d e f g h")
    cases = [(whole(20000, 2), whole(17000) > 0), (np.zeros((4, 2), np.float32), np.zeros(4, bool))]
    loaded = ingot.load(check(source, *({"x": x, "keep": keep} for x, keep in cases)), threads=2)
    nothing = loaded.run({"x": whole(0, 2), "keep": np.zeros(0, bool)})
    assert [array.shape for array in nothing[:4]] == [(2, 0), (0, 2), (0,), (0,)]
    with pytest.raises(ingot.Error, match="index 2 is out of range"):
        loaded.run({"x": whole(2, 2), "keep": np.ones(3, bool)})


def test_non_max_suppression():
    nodes = [
        node("NonMaxSuppression", "boxes scores limit overlap least", "corners"),
        node("Abs", "boxes", "sides"),
        node("NonMaxSuppression", "sides scores limit overlap", "centres", center_point_box=1),
    ]
    inputs = [
        value("boxes", [2, "n", 4]),
        value("scores", [2, 3, "n"]),
        value("limit", [1], np.int64),
        value("overlap", [1]),
    ]
    source = model(nodes, inputs, "corners centres", {"least": np.float32([-1])})

    def feeds(count, limit, overlap):
        data = {"boxes": boxes_within(100, 2, count), "scores": whole(2, 3, count)}
        return data | {"limit": np.array([limit]), "overlap": np.float32([overlap])}

    library = check(
        source, feeds(700, INT64_MAX, 0.6), feeds(90, 5, 0.1), feeds(30, 0, 0.5), feeds(30, 99, 0), cpu="portable"
    )
    for instruction_set in ("baseline", None):
        loaded = ingot.load(library, instruction_set=instruction_set)
        assert_same(loaded.run(feeds(300, 300, 0.5)), reference(source, feeds(300, 300, 0.5)))
    assert loaded.run(feeds(0, 9, 0.5))[0].shape == (0, 3)
    assert loaded.run(feeds(6, 9, 0.5) | {"boxes": np.full((2, 6, 4), np.nan, np.float32)})[1].shape == (36, 3)
    with pytest.raises(ingot.Error, match="iou_threshold must be between 0 and 1"):
        loaded.run(feeds(6, 9, 1.5))


@pytest.mark.parametrize("limit", [20, INT64_MAX])
def test_suppression_of_many_boxes(limit):
    inputs = [value("boxes", [2, "n", 4]), value("scores", [2, 3, "n"]), value("least", [1])]
    constants = {"limit": [limit], "overlap": np.float32([0.3])}
    source = model([node("NonMaxSuppression", "boxes scores limit overlap least", "y")], inputs, "y", constants)
    scores = random(2, 3, 3001) + np.float32([0, -9, 1])[:, None]
    feeds = {"boxes": boxes_within(100, 2, 3001), "scores": scores}
    check(source, *(feeds | {"least": np.float32([least])} for least in (-20, 0, 3, 20)))


@pytest.fixture(scope="module")
def region_pooling():
    variants = [
        {"sampling_ratio": ratio, "mode": mode, "coordinate_transformation_mode": shift}
        for mode in ("avg", "max")
        for ratio, shift in ((0, "half_pixel"), (2, "output_half_pixel"), (3, "half_pixel"))
    ]
    nodes = [
        node(
            "RoiAlign", "x boxes images", f"y{index}", output_height=3, output_width=4, spatial_scale=0.5, **attributes
        )
        for index, attributes in enumerate(variants)
    ]
    nodes.append(node("MaxRoiPool", "x regions", "pooled", pooled_shape=[2, 3], spatial_scale=0.5))
    inputs = [
        value("x", [2, 75, "h", "w"]),
        value("boxes", ["n", 4]),
        value("images", ["n"], np.int64),
        value("regions", ["n", 5]),
    ]
    source = model(nodes, inputs, " ".join(each.output[0] for each in nodes))
    return source, load(source)


def region_feeds(boxes, image=None):
    images = np.arange(len(boxes)) % 2 if image is None else np.full(len(boxes), image)
    regions = np.column_stack([images, boxes]).astype(np.float32)
    return {"x": random(2, 75, 17, 20), "boxes": np.float32(boxes), "images": images, "regions": regions}


def test_region_pooling(region_pooling):
    source, loaded = region_pooling
    feeds = region_feeds(ordered(boxes_within(40, 60)))
    assert_same(loaded.run(feeds), reference(source, feeds))
    assert loaded.run(region_feeds(np.zeros((0, 4))))[0].shape == (0, 75, 3, 4)


def test_a_region_far_larger_than_the_image_costs_no_more(region_pooling):
    adaptive, *_ = region_pooling[1].run(region_feeds([[-1e10, -1e10, 1e10, 1e10]]))
    assert np.abs(adaptive).max() < 1e-6


@pytest.mark.parametrize(
    ("box", "image", "message"),
    [
        ([0, 0, 4, 4], 2, "batch index is 2, but the batch has 2 images"),
        ([0, 0, 4, 4], -1, "batch index is -1"),
        ([0, np.nan, 4, 4], 0, "region 0 has a corner that is NaN"),
        ([0, 0, np.inf, 4], 0, "region 0 has a corner that is NaN, infinite"),
    ],
)
def test_bad_regions_are_errors(region_pooling, box, image, message):
    with pytest.raises(ingot.Error, match=message):
        region_pooling[1].run(region_feeds([box], image))


def test_whole_slices_are_scattered_as_a_gather():
    nodes = [
        node("Shape", "updates", "shape"),
        node("Expand", "rows shape", "indices"),
        node("ScatterElements", "data indices updates", "y", axis=1),
    ]
    inputs = [value("data", [2, "m", 70]), value("rows", ["n", 1], np.int64), value("updates", [2, "n", 70])]
    feeds = {"data": random(2, 6, 70), "rows": np.array([[4], [-6], [4]]), "updates": random(2, 3, 70)}
    library = check(model(nodes, inputs, "y"), feeds)
    assert kernels(library)[-1] == "map.vector"
    with pytest.raises(ingot.Error, match="index 6 is out of range"):
        ingot.load(library).run(feeds | {"rows": np.array([[0], [6], [1]])})


@pytest.mark.parametrize("op", ["NonZero", "Unique"])
def test_a_size_that_can_only_be_zero(op):
    feeds = {"x": np.zeros((0, 3), np.float32)}
    (result,) = load(model([node(op, "x", "y")], feeds, "y")).run(feeds)
    assert result.shape == {"NonZero": (2, 0), "Unique": (0,)}[op]
