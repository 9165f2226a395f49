"""Kernels whose vector code differs between targets, and that small models do not reach, on each system."""

import numpy as np
import onnx
import pytest
from graphs import assert_same, model, new_folder, node, random, reference
from hosts import ADDRESS_SANITIZER, ARM64, ARMV7, WINDOWS, WINDOWS32, ingot_compile
from javascript import NODE


def layers():
    nodes = [node("Range", "zero n one", "j"), node("Unsqueeze", "j columns", "i"), node("Sub", "i j", "behind")]
    nodes += [node("Less", "behind span", "near"), node("MatMul", "q k", "qk"), node("Add", "qk bias", "biased")]
    nodes += [node("Where", "near biased low", "s"), node("Softmax", "s", "p"), node("MatMul", "p q", "attended")]
    nodes += [node("TopK", "k few", "best at_best"), node("TopK", "spread many", "sorted at_sorted")]
    nodes += [node("NonMaxSuppression", "boxes scores many half half", "kept"), node("DFT", "signals", "spectra")]
    feeds = {"q": random(217, 9), "k": random(9, 217), "bias": random(217, 217), "n": np.array(217)}
    # Keys that differ in ever lower bits take the sort to its greatest depth.
    feeds["spread"] = np.concatenate([np.arange(40), 2 ** np.arange(6, 63)])
    feeds |= {"boxes": np.abs(random(1, 300, 4)), "scores": random(1, 2, 300), "signals": random(9, 67, 1)}
    constants = {"zero": np.int64(0), "one": np.int64(1), "span": np.int64(30), "low": np.float32(-1e9)}
    constants |= {"columns": [1], "few": [3], "many": [90], "half": np.float32([0.5])}
    return model(nodes, feeds, "attended at_best at_sorted kept spectra", constants), feeds


@pytest.mark.parametrize(
    "host", [ARM64, WINDOWS, WINDOWS32, ARMV7, NODE, ADDRESS_SANITIZER], ids=lambda host: host.name
)
def test_masks_selection_and_transforms(host):
    source, feeds = layers()
    onnx.save(source, file := new_folder() / "layers.onnx")
    library = file.with_suffix(f".{host.extension}")
    checks = ["--sanitize", host.sanitizer] if host.sanitizer else []
    ingot_compile(file, "-o", library, "--target", host.target, "--cpu", "native", *checks)
    wanted = reference(source, feeds)
    assert_same(host.infer(library, list(feeds.values()), wanted)[0], wanted, 2e-5)
