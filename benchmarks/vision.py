"""Time ingot.vision beside torchvision.ops on the CPU, at the sizes that Faster R-CNN and R-FCN use.

python benchmarks/vision.py [--threads N] [--rounds N] [--floor RATIO]
"""

import argparse
import functools
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torchvision
from ingot import vision

Work = Callable[[], object]


def boxes_in(width: int, height: int, count: int) -> torch.Tensor:
    centres = torch.rand(count, 2) * torch.tensor([width, height])
    sides = 32 + torch.rand(count, 2) ** 2 * 300
    return torch.cat([centres - sides / 2, centres + sides / 2], 1).clamp(min=0)


def cases(ops: Any) -> Iterator[tuple[str, Work]]:
    torch.manual_seed(0)
    boxes, scores, groups = boxes_in(1088, 800, 5000), torch.rand(5000), torch.randint(5, (5000,))
    yield "nms", lambda: ops.nms(boxes, scores, 0.7)
    yield "batched_nms", lambda: ops.batched_nms(boxes, scores, groups, 0.7)
    regions = [boxes_in(1088, 800, 512)]
    features = torch.randn(1, 256, 100, 136, requires_grad=True)
    score_maps = torch.randn(1, 21 * 49, 50, 68, requires_grad=True)
    for name, images, settings in (
        ("roi_align", features, (1 / 8, 2)),
        ("roi_pool", features, (1 / 8,)),
        ("ps_roi_align", score_maps, (1 / 16, 2)),
        ("ps_roi_pool", score_maps, (1 / 16,)),
    ):
        forward = functools.partial(getattr(ops, name), images, regions, 7, *settings)
        yield name, forward
        pooled = forward()
        gradient = torch.randn_like(pooled)
        yield f"{name} backward", functools.partial(torch.autograd.grad, pooled, images, gradient, retain_graph=True)


def seconds(work: Work) -> float:
    time.sleep(0.01)  # the other library's threads stop spinning
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--floor", type=float, default=0, help="fail if any ratio is below this")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    vision.configure(options.threads)
    print(f"{'operator':22} {'torchvision':>14} {'ingot':>11} {'ratio':>6}")
    ratios = []
    for (name, theirs), (_, ours) in zip(cases(torchvision.ops), cases(vision), strict=True):
        rounds = [(seconds(theirs), seconds(ours)) for _ in range(options.rounds)]
        their_time, our_time = map(statistics.median, zip(*rounds, strict=True))
        ratios.append(their_time / our_time)
        print(f"{name:22} {their_time * 1e3:11.2f} ms {our_time * 1e3:8.2f} ms {ratios[-1]:6.1f}", flush=True)
    return int(min(ratios) < options.floor)


if __name__ == "__main__":
    sys.exit(main())
