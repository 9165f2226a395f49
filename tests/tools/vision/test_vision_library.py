"""`ingot vision` and `ingot.vision`, against torchvision."""

import ctypes
import functools
import re
from pathlib import Path

import ingot
import numpy as np
import pytest
import torch
import torchvision
import windows
from ingot import vision
from ingot._paths import EXECUTABLE
from ingot._vision_library import Library, cached_library

POOLINGS = [
    ("roi_align", {"sampling_ratio": 2}),
    ("roi_align", {"aligned": True}),
    ("roi_align", {"aligned": True, "sampling_ratio": 3}),
    ("roi_pool", {}),
    ("ps_roi_align", {"sampling_ratio": 2}),
    ("ps_roi_pool", {}),
]


@pytest.fixture(params=["cpu", "opencl:0"])
def device(request, monkeypatch):
    monkeypatch.setattr(vision, "_library", library_on(request.param))


@functools.cache
def library_on(device):
    vision.configure(device=device)
    return vision._library


def random_boxes(count, side, dtype):
    """Some are inverted, empty or outside the image."""
    corners = (torch.rand(count, 2, dtype=dtype) * 1.4 - 0.3) * side
    boxes = torch.cat([corners, corners + (torch.rand(count, 2, dtype=dtype) * 0.7 - 0.1) * side], 1)
    boxes[::9, 2:] = boxes[::9, :2]
    return boxes


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("count", [0, 1, 70, 1500])
def test_suppression(count, dtype, device):
    torch.manual_seed(count)
    boxes, groups = random_boxes(count, 100, dtype), torch.randint(-1, 3, (count,))
    boxes[5::50, 1] = torch.nan
    tied, distinct = torch.randint(20, (count,)).to(dtype), torch.randperm(count).to(dtype)
    for threshold in (0.0, 0.3, 0.8):
        assert torch.equal(vision.nms(boxes, tied, threshold), torchvision.ops.nms(boxes, tied, threshold))
        wanted = torchvision.ops.boxes._batched_nms_vanilla(boxes, distinct, groups, threshold)
        assert torch.equal(vision.batched_nms(boxes, distinct, groups, threshold), wanted)


def test_more_boxes_than_a_gpu_decides_at_a_time(device):
    torch.manual_seed(0)
    boxes, scores, groups = random_boxes(8300, 100, torch.float32), torch.randperm(8300).float(), torch.arange(8300) % 2
    wanted = torchvision.ops.boxes._batched_nms_vanilla(boxes, scores, groups, 0.4)
    assert torch.equal(vision.batched_nms(boxes, scores, groups, 0.4), wanted)


def test_scores_that_are_not_ordinary_numbers(device):
    scores = np.float32([-0.0, np.nan, 0, -np.inf, np.inf, 1e-45, -1, -np.nan, -0.0])
    apart = np.float32([[index, 0, index + 1, 1] for index in range(9)])
    assert vision.nms(apart, scores, 0.5).tolist() == [1, 7, 4, 5, 0, 2, 8, 6, 3]


def test_the_threshold_is_compared_in_double_precision(device):
    boxes, scores = torch.tensor([[0.0, 0, 10, 1], [0, 0, 1, 1]]), torch.tensor([2.0, 1])
    assert vision.nms(boxes, scores, 0.1).tolist() == torchvision.ops.nms(boxes, scores, 0.1).tolist() == [0]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(("name", "settings"), POOLINGS)
@pytest.mark.parametrize("count", [0, 2, 80])  # few regions are read from the planes, many from a copy
def test_pooling_and_its_gradient(name, settings, count, dtype, device):
    torch.manual_seed(count)
    images = torch.randn(2, 66, 21, 26, dtype=dtype, requires_grad=True)
    boxes = [random_boxes(count, 50, dtype), random_boxes(count // 2, 50, dtype)]
    if name == "ps_roi_pool":  # torchvision's gradient does not match its own result on the last row and column
        boxes = [each.clamp(max=36) for each in boxes]
    if settings == {"aligned": True}:  # torchvision fails on an inverted box unless it has a sampling ratio
        boxes = [torch.cat([each[:, :2], each[:, 2:].maximum(each[:, :2])], 1) for each in boxes]
    ours, theirs = (getattr(ops, name)(images, boxes, (3, 2), 0.5, **settings) for ops in (vision, torchvision.ops))
    tolerance = {"rtol": 0, "atol": 1e-4 if dtype == torch.float32 else 1e-12}
    torch.testing.assert_close(ours, theirs, **tolerance)
    gradient = torch.randn_like(theirs)
    torch.testing.assert_close(*(torch.autograd.grad(each, images, gradient) for each in (ours, theirs)), **tolerance)


def test_a_region_far_larger_than_the_image_samples_only_the_image(device):
    images, regions = np.ones((1, 1, 6, 6), np.float32), np.float32([[0, -1e6, -1e6, 1e6, 1e6]])
    np.testing.assert_allclose(vision.roi_align(images, regions, 1), [[[[7**2 / 2e6**2]]]], rtol=1e-5)


def test_position_sensitive_pooling_at_the_far_edges(device):
    torch.manual_seed(0)
    images, boxes = torch.randn(1, 8, 10, 12), [random_boxes(100, 12, torch.float32)]
    torch.testing.assert_close(vision.ps_roi_pool(images, boxes, 2), torchvision.ops.ps_roi_pool(images, boxes, 2))


@pytest.mark.parametrize(("name", "settings"), POOLINGS)
def test_gradcheck(name, settings):
    torch.manual_seed(0)
    images = torch.randn(2, 4, 5, 6, dtype=torch.float64, requires_grad=True)
    regions = torch.tensor([[0, 0.3, 0.2, 4.6, 3.9], [1, -1, 1.4, 7, 6], [0, 2, 2, 3.2, 4]], dtype=torch.float64)
    assert torch.autograd.gradcheck(lambda x: getattr(vision, name)(x, regions, 2, **settings), images)


def test_numpy_arrays_and_bad_arguments(device):
    images = np.arange(16, dtype=np.float32).reshape(1, 1, 4, 4)
    assert vision.roi_pool(images.transpose(0, 1, 3, 2), np.array([[0, 0, 0, 1, 2]]), 1).tolist() == [[[[6]]]]
    good = np.float32([[0, 0, 0, 2, 2]])
    for call, message in (
        (lambda: vision.roi_align(images, np.float32([[1, 0, 0, 2, 2]]), 2), "batch index is 1, but the batch has 1"),
        (lambda: vision.ps_roi_pool(images, good * np.float32([1, np.nan, 1, 1, 1]), 1), "corner that is NaN"),
        (lambda: vision.roi_align(images, good[:, 1:], 2), r"'regions' must have shape \[\?, 5\]"),
        (lambda: vision.ps_roi_align(images, good, 2), "images have 1 channels, but need one for each"),
        (lambda: vision.roi_pool(images.astype(int), good, 2), "not float32 or float64"),
        (lambda: vision.nms(good[:, 1:], np.ones(2), 0.5), r"'scores' must have shape \[1\]"),
    ):
        with pytest.raises(ingot.Error, match=message):
            call()


def test_the_number_of_threads_changes_no_bit():
    torch.manual_seed(0)
    gradient = torch.randn(200, 40, 3, 3).numpy()
    regions = np.insert(random_boxes(200, 30, torch.float32).numpy(), 0, 0, axis=1)
    results = [np.empty((1, 40, 30, 30), np.float32) for _ in range(2)]
    for threads, result in zip((1, 3), results, strict=True):
        library = Library(cached_library(), threads)
        library.call("roi_align_backward", gradient, regions, 1.0, 2, 0, result)
    np.testing.assert_array_equal(*results)


def test_argmax_is_checked(device):
    library, result = vision._library, np.empty((1, 4, 30, 30), np.float32)
    gradient, regions = np.ones((1, 4, 3, 3), np.float32), np.float32([[0, 0, 0, 9, 9]])
    with pytest.raises(ingot.Error, match="argmax holds 900, but an image has 900 pixels"):
        library.call("roi_pool_backward", gradient, regions, np.full(gradient.shape, 900, np.int32), result)
    with pytest.raises(ingot.Error, match="the tensor 'argmax' is NULL"):
        library.call("roi_pool_backward", gradient, regions, None, result)


PROGRAM = """
#include <stdio.h>
#include "ingot_vision.h"

void (*const declared[])(void) = {%s};

int main(void) {
    float corners[] = {0, 0, 4, 4, 1, 0, 4, 4, 9, 9, 12, 12}, ranks[] = {1, 3, 2};
    int64_t shape[] = {3, 4}, indices[3], count = 0;
    ingot_tensor boxes = {corners, {INGOT_CPU, 0}, 2, {INGOT_FLOAT, 32, 1}, shape, NULL, 0};
    ingot_tensor scores = {ranks, {INGOT_CPU, 0}, 1, {INGOT_FLOAT, 32, 1}, shape, NULL, 0};
    ingot_tensor kept = {indices, {INGOT_CPU, 0}, 1, {INGOT_INT, 64, 1}, shape, NULL, 0};
    ingot_instance* instance;
    if (ingot_vision_create(NULL, &instance, NULL) ||
        ingot_vision_nms(instance, &boxes, &scores, 0.5, &kept, &count, NULL)) {
        return 1;
    }
    ingot_vision_destroy(instance);
    printf("%%d: %%d %%d", (int)count, (int)indices[0], (int)indices[1]);
    return 0;
}
"""


def test_every_declared_function_is_exported(tmp_path: Path):
    windows.run(EXECUTABLE, "vision", "-o", tmp_path / "ingot_vision.dll", "--cpu", "baseline")
    declared = re.findall(r"\b(ingot_vision_\w+)\(", (tmp_path / "ingot_vision.h").read_text())
    assert len(declared) == 12
    (tmp_path / "main.c").write_text(PROGRAM % ", ".join(f"(void (*)(void)){name}" for name in declared))
    program = windows.mingw(tmp_path / "main.exe", "-std=c99", tmp_path / "main.c", tmp_path / "ingot_vision.lib")
    assert windows.wine(program).stdout == "2: 1 2"
    native = ctypes.CDLL(str(cached_library()))
    assert all(hasattr(native, name) for name in declared)
