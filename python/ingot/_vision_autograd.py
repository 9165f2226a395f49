"""The bridge to torch's autograd. Imported only once a torch tensor has been seen."""

from collections.abc import Callable
from typing import Any

import torch

from ingot._vision_library import Array

Backward = Callable[[Any], Array]


class Pooling(torch.autograd.Function):
    """Attaches a pooled array to the images that it was computed from."""

    @staticmethod
    def forward(ctx: Any, _images: torch.Tensor, pooled: Array, backward: Backward) -> torch.Tensor:
        ctx.images_gradient = backward
        return torch.from_numpy(pooled)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return torch.from_numpy(ctx.images_gradient(gradient)), None, None


def attach(images: torch.Tensor, pooled: Array, backward: Backward) -> Any:
    function: Any = Pooling
    return function.apply(images, pooled, backward)
