"""torchvision's detection operators, with its signatures, for NumPy arrays and for torch tensors on the CPU.

A result is of the same kind as the first argument. The pooling functions take part in autograd. The first call compiles
the library of `ingot vision` and keeps it in Ingot's cache.
"""

import ctypes
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ingot._error import Error
from ingot._vision_library import Array, Library, cached_library

__all__ = ["batched_nms", "configure", "nms", "ps_roi_align", "ps_roi_pool", "roi_align", "roi_pool"]

OutputSize = int | Sequence[int]

_library: Library | None = None


def configure(threads: int = 0, library: str | os.PathLike[str] | None = None, device: str = "cpu") -> None:
    """Set the number of threads (0 for all usable cores) or the device, or use a library that `ingot vision` has made.

    On a GPU, each call copies its arrays there and its result back.
    """
    global _library
    _library = Library(cached_library(device != "cpu") if library is None else Path(library), threads, device)


def _call(name: str, *arguments: object) -> None:
    if _library is None:
        configure()
    assert _library is not None
    _library.call(name, *arguments)


def _is_torch(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def _array(value: Any, name: str, dtype: Any = None) -> Array:
    """A compact array of `dtype`, or else of its own type, which must be float32 or float64."""
    try:
        array = np.asarray(value.detach().numpy() if _is_torch(value) else value)
        if dtype is None and array.dtype not in (np.float32, np.float64):
            raise TypeError(f"it is {array.dtype}, not float32 or float64")
        return np.require(array, dtype, ["C", "A"])
    except (TypeError, ValueError, RuntimeError) as error:
        raise Error(f"cannot use {name}: {error}") from None


def _suppress(name: str, boxes: Any, scores: Any, groups: list[Array], iou_threshold: float) -> Any:
    corners = _array(boxes, "boxes")
    kept, count = np.empty(corners.shape[:1], np.int64), ctypes.c_int64()
    ranks = _array(scores, "scores", corners.dtype)
    _call(name, corners, ranks, *groups, float(iou_threshold), kept, ctypes.byref(count))
    return sys.modules["torch"].from_numpy(kept[: count.value]) if _is_torch(boxes) else kept[: count.value]


def nms(boxes: Any, scores: Any, iou_threshold: float) -> Any:
    """The indices of the boxes (x1, y1, x2, y2) that no better one overlaps by more than the threshold, best first."""
    return _suppress("nms", boxes, scores, [], iou_threshold)


def batched_nms(boxes: Any, scores: Any, idxs: Any, iou_threshold: float) -> Any:
    """The same, where a box suppresses only those of its own category in `idxs`."""
    return _suppress("batched_nms", boxes, scores, [_array(idxs, "idxs", np.int64)], iou_threshold)


def _regions(boxes: Any, dtype: Any) -> Array:
    """A copy, so that the gradient is right even if the caller changes the boxes first."""
    if not isinstance(boxes, list | tuple):
        return _array(boxes, "boxes", dtype).copy()
    by_image = [_array(each, "boxes", dtype) for each in boxes]
    if any(each.shape[1:] != (4,) for each in by_image):
        raise Error("a list of boxes needs one array of shape [count, 4] for each image")
    rows = [np.insert(each, 0, index, axis=1) for index, each in enumerate(by_image)]
    return np.concatenate([np.empty((0, 5), dtype), *rows])


def _pool(name: str, given: Any, boxes: Any, output_size: OutputSize, *settings: float) -> Any:
    images = _array(given, "input")
    bins = tuple(output_size) if isinstance(output_size, Sequence) else (output_size, output_size)
    if images.ndim != 4 or len(bins) != 2 or min(bins) < 1:
        raise Error(f"{name} cannot pool shape {images.shape} into {bins}; it needs 4 axes and 2 positive sizes")
    shape, dtype = images.shape, images.dtype
    regions = _regions(boxes, dtype)
    channels = shape[1] // (bins[0] * bins[1]) if name.startswith("ps_") else shape[1]
    pooled = np.empty((*regions.shape[:1], channels, *bins), dtype)
    extra: list[Array | None] = []
    if name == "roi_pool":
        extra = [np.empty(pooled.shape, np.int32) if getattr(given, "requires_grad", False) else None]
    _call(name, images, regions, *settings, pooled, *extra)
    if not _is_torch(given):
        return pooled

    def backward(gradient: Any) -> Array:
        result = np.empty(shape, dtype)
        _call(f"{name}_backward", _array(gradient, "the gradient", dtype), regions, *(extra or settings), result)
        return result

    from ingot._vision_autograd import attach

    return attach(given, pooled, backward)


def roi_align(
    input: Any,
    boxes: Any,
    output_size: OutputSize,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Any:
    """Average bilinear samples in each bin. `boxes` is [count, 5], or a list with [count, 4] for each image."""
    return _pool("roi_align", input, boxes, output_size, float(spatial_scale), int(sampling_ratio), int(aligned))


def roi_pool(input: Any, boxes: Any, output_size: OutputSize, spatial_scale: float = 1.0) -> Any:
    """Take the largest pixel of each bin."""
    return _pool("roi_pool", input, boxes, output_size, float(spatial_scale))


def ps_roi_align(
    input: Any, boxes: Any, output_size: OutputSize, spatial_scale: float = 1.0, sampling_ratio: int = -1
) -> Any:
    """Position-sensitive `roi_align`: each bin reads channels of its own."""
    return _pool("ps_roi_align", input, boxes, output_size, float(spatial_scale), int(sampling_ratio))


def ps_roi_pool(input: Any, boxes: Any, output_size: OutputSize, spatial_scale: float = 1.0) -> Any:
    """Position-sensitive pooling, which averages the pixels of each bin."""
    return _pool("ps_roi_pool", input, boxes, output_size, float(spatial_scale))
