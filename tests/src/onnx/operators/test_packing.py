"""Pack, Unpack and DequantizePacked, against ONNX's reference evaluator."""

import ingot
import numpy as np
import pytest
from graphs import assert_same, build, model, node, value
from onnx.reference import ReferenceEvaluator

# Elements and bytes of a block.
FORMATS = {
    "q4_0": (32, 18),
    "q4_1": (32, 20),
    "q5_0": (32, 22),
    "q5_1": (32, 24),
    "q8_0": (32, 34),
    "q8_1": (32, 36),
    "q2_k": (256, 84),
    "q3_k": (256, 110),
    "q4_k": (256, 144),
    "q5_k": (256, 176),
    "q6_k": (256, 210),
    "q8_k": (256, 292),
    "iq4_nl": (32, 18),
    "iq4_xs": (256, 136),
    "tq1_0": (256, 54),
    "tq2_0": (256, 66),
    "mxfp4": (32, 17),
    "nvfp4": (64, 36),
    "q1_0": (128, 18),
    "q2_0": (64, 18),
}


def test_every_block_format_decodes_random_bytes():
    rng, blocks = np.random.default_rng(0), 200
    feeds = {name: rng.integers(0, 256, blocks * size).astype(np.uint8) for name, (_, size) in FORMATS.items()}
    nodes = [
        node("DequantizePacked", name, f"y_{name}", format=f"gguf:{name}", shape=[blocks, elements])
        for name, (elements, _) in FORMATS.items()
    ]
    source = model(nodes, feeds, " ".join(one.output[0] for one in nodes), opset=29)
    with np.errstate(all="ignore"):
        wanted = ReferenceEvaluator(source).run(None, feeds)
    assert_same(ingot.load(build(source)).run(feeds), wanted, tolerance=0)


def test_a_format_with_a_codebook_is_refused_by_name():
    nodes = [node("DequantizePacked", "x", "y", format="gguf:iq2_xs", shape=[256])]
    with pytest.raises(ingot.Error, match="'gguf:iq2_xs' is not supported"):
        build(model(nodes, [value("x", [74], np.uint8)], "y", opset=29))


def test_packing_and_unpacking_any_length():
    groupings = [{"bits": 3}, {"radix": 3, "group_size": 5}, {"radix": 3, "group_size": 39}]
    nodes = []
    for n, (grouping, words) in enumerate((grouping, words) for grouping in groupings for words in (2, 12)):
        nodes.append(node("Pack", "x", f"p{n}", axis=0, output_type=words, **grouping))
        nodes.append(node("Unpack", f"p{n} count", f"u{n}", axis=0, **grouping))
    inputs = [value("x", ["n", 2], np.uint8), value("count", [], np.int64)]
    source = model(nodes, inputs, " ".join(one.output[0] for one in nodes), opset=29)
    loaded = ingot.load(build(source))
    for count in (0, 1, 11, 100):
        feeds = {
            "x": np.random.default_rng(count).integers(0, 3, (count, 2)).astype(np.uint8),
            "count": np.array(count),
        }
        assert_same(loaded.run(feeds), ReferenceEvaluator(source).run(None, feeds))
    with pytest.raises(ingot.Error, match="the code 3 is out of range; the largest is 2"):
        loaded.run({"x": np.full((4, 2), 3, np.uint8), "count": np.array(4)})
    with pytest.raises(ingot.Error, match="those that its count needs differ"):
        loaded.run({"x": np.zeros((4, 2), np.uint8), "count": np.array(400)})
