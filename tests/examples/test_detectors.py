"""A narrow Mask R-CNN, from torchvision and from TorchScript to a program on Linux and on Windows."""

import ctypes
import importlib
import sys
import warnings
from pathlib import Path

import ingot
import numpy as np
import onnxruntime
import pytest
import torch
import windows
from hosts import ROOT
from ingot._compile import EXECUTABLE
from PIL import Image
from torchvision.models import detection
from torchvision.ops import MultiScaleRoIAlign
from torchvision.ops.feature_pyramid_network import LastLevelMaxPool

EXAMPLE = ROOT / "examples" / "detect"
CLASSES, CHANNELS, LEAST_SCORE = 4, 16, 0.6

sys.path.append(str(EXAMPLE))
export = importlib.import_module("export")


def narrow_mask_rcnn(seed):
    """Without biases, so that nothing is found in a picture that normalizes to zeros."""
    torch.manual_seed(seed)
    stages = torch.nn.Sequential(
        *(
            torch.nn.Sequential(torch.nn.Conv2d(inputs, CHANNELS, 3, stride, 1), torch.nn.ReLU())
            for inputs, stride in ((3, 4), (CHANNELS, 2))
        )
    )
    levels = {"0": "0", "1": "1"}
    network = detection.MaskRCNN(
        detection.backbone_utils.BackboneWithFPN(stages, levels, [CHANNELS] * 2, CHANNELS, LastLevelMaxPool()),
        min_size=128,
        max_size=192,
        image_mean=[115 / 255] * 3,
        rpn_anchor_generator=detection.rpn.AnchorGenerator(((24,), (48,), (96,)), ((0.5, 1, 2),) * 3),
        rpn_pre_nms_top_n_test=200,
        rpn_post_nms_top_n_test=60,
        box_roi_pool=MultiScaleRoIAlign(list(levels), 3, 2, canonical_scale=48, canonical_level=3),
        box_head=detection.faster_rcnn.TwoMLPHead(CHANNELS * 9, 32),
        box_predictor=detection.faster_rcnn.FastRCNNPredictor(32, CLASSES),
        box_score_thresh=LEAST_SCORE,
        box_detections_per_img=12,
        mask_roi_pool=MultiScaleRoIAlign(list(levels), 6, 2, canonical_scale=48, canonical_level=3),
        mask_head=detection.mask_rcnn.MaskRCNNHeads(CHANNELS, (CHANNELS,), 1),
        mask_predictor=detection.mask_rcnn.MaskRCNNPredictor(CHANNELS, CHANNELS, CLASSES),
    )
    for name, parameter in network.named_parameters():
        if name.endswith("bias"):
            torch.nn.init.zeros_(parameter)
        else:
            torch.nn.init.kaiming_normal_(parameter)
            parameter.data *= 0.05 if "bbox_pred" in name else 0.6 if "cls_score" in name else 1
    return network.eval()


def photo(height, width):
    coarse = np.random.default_rng([height, width]).integers(0, 256, (7, 9, 3), np.uint8)
    return np.asarray(Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC))


PHOTOS = {"wide": photo(90, 150), "tall": photo(201, 163), "blank": np.full((64, 80, 3), 115, np.uint8)}


def as_input(pixels):
    return np.ascontiguousarray(pixels.transpose(2, 0, 1) / np.float32(255))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder with the photographs, and the model exported from torchvision and compiled for this system."""
    folder = tmp_path_factory.mktemp("detector")
    export.export(narrow_mask_rcnn(0), folder / "detector.onnx", torch.from_numpy(as_input(PHOTOS["wide"])))
    ingot.compile(folder / "detector.onnx", folder / "detector.so", cpu="native")
    for name, pixels in PHOTOS.items():
        Image.fromarray(pixels).save(folder / f"{name}.png")
    return folder


@pytest.fixture(scope="module")
def answers(home):
    session = onnxruntime.InferenceSession(home / "detector.onnx")
    found = {name: session.run(None, {"image": as_input(pixels)}) for name, pixels in PHOTOS.items()}
    assert [len(outputs[0]) > 3 for outputs in found.values()] == [True, True, False]
    assert len(found["blank"][0]) == 0
    return found


def test_the_library_agrees_with_onnx_runtime(home, answers):
    loaded = ingot.load(home / "detector.so", threads=2)
    for name in ("wide", "blank", "tall", "wide"):
        got = loaded.run({"image": as_input(PHOTOS[name])})
        for ours, theirs, tolerance in zip(got, answers[name], (1e-2, 0, 1e-4, 1e-3), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance, strict=True)


def test_memory_stays_level_over_many_image_sizes(home):
    def resident_megabytes():
        ctypes.CDLL(None).malloc_trim(0)
        return int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0]) / 1024

    loaded, generator, image = (
        ingot.load(home / "detector.so", threads=1),
        np.random.default_rng(0),
        as_input(PHOTOS["tall"]),
    )
    levels = []
    for runs in (200, 1000):
        for height, width in generator.integers(20, 160, (runs, 2)):
            loaded.run({"image": image[:, :height, :width]})
        levels.append(resident_megabytes())
    assert levels[1] - levels[0] < 3


def check_example(home, answers, folder, start, *definitions):
    windows.run("cmake", "-S", EXAMPLE, "-B", folder / "build", *definitions)
    windows.run("cmake", "--build", folder / "build")
    for name, (boxes, labels, scores, masks) in answers.items():
        printed = start(home / f"{name}.png", folder / "out.png").stdout.splitlines()[1:]
        rows = np.array([line.split() for line in printed], float).reshape(-1, 7)
        assert rows[:, 0].tolist() == labels.tolist()
        np.testing.assert_allclose(rows[:, 1], scores, atol=1e-4)
        np.testing.assert_allclose(rows[:, 2:6], boxes, atol=0.02)
        np.testing.assert_allclose(rows[:, 6], (masks > 0.5).sum((1, 2, 3)), atol=3)
        assert (np.asarray(Image.open(folder / "out.png")) != PHOTOS[name]).any() == (name != "blank")


def test_the_example_on_linux(home, answers, tmp_path):
    def start(*arguments):
        return windows.run(tmp_path / "build" / "detect", *arguments)

    check_example(home, answers, tmp_path, start, f"-Ddetector_DIR={home}")


def test_from_torchscript_to_a_windows_program(home, answers, tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # PyTorch has withdrawn TorchScript, but can still write such a file
        torch.jit._script.script(narrow_mask_rcnn(0)).save(tmp_path / "saved.pt")
        network = narrow_mask_rcnn(1)
        network.load_state_dict(export.read_weights(tmp_path / "saved.pt"))
    export.export(network, tmp_path / "detector.onnx", torch.from_numpy(as_input(PHOTOS["wide"])))
    assert (tmp_path / "detector.onnx").read_bytes() == (home / "detector.onnx").read_bytes()
    ingot.compile(tmp_path / "detector.onnx", tmp_path / "detector.dll", cpu="baseline")

    def start(*arguments):
        return windows.wine(tmp_path / "build" / "detect.exe", *map(windows.windows_path, arguments))

    cross = ("-DCMAKE_SYSTEM_NAME=Windows", f"-DCMAKE_CXX_COMPILER={windows.MINGW}-g++-posix")
    check_example(
        home, answers, tmp_path, start, *cross, f"-Ddetector_DIR={tmp_path}", "-DSTB_INCLUDE_DIR=/usr/include/stb"
    )


def test_run_draws_what_was_found(home, answers, tmp_path):
    def drawn(name, *options):
        files = ("--input", home / f"{name}.png", "--draw", tmp_path / "out.png")
        windows.run(EXECUTABLE, "run", home / "detector.so", *files, *options)
        return (np.asarray(Image.open(tmp_path / "out.png")) != PHOTOS[name]).any(2)

    boxes, _, scores, masks = answers["tall"]
    best_alone = ("--threshold", (scores[0] + scores[1]) / 2)
    changed = drawn("tall", *best_alone)
    left, top, right, bottom = boxes[0].round().astype(int)
    assert changed[masks[0, 0] > 0.51].mean() > 0.99
    assert changed[top:bottom, min(left, right - 1)].all()
    assert changed.sum() < drawn("tall").sum()
    assert not drawn("blank").any()
    (tmp_path / "labels.txt").write_text("a long name for a class, é\n" * CLASSES, encoding="utf-8")
    assert drawn("tall", *best_alone, "--labels", tmp_path / "labels.txt").sum() > changed.sum()
