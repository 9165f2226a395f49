"""The loops, sequences and branches that PyTorch's TorchScript exporter writes for plain calls."""

import io

import onnx
import pytest
import torch
from graphs import check, random

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning", "ignore::FutureWarning")


class Repeat(torch.nn.Module):
    def forward(self, x, durations):
        return torch.repeat_interleave(x, durations, dim=0)


class Head(torch.nn.Module):
    def forward(self, x, scores):
        return x[(scores > 0).nonzero().squeeze()].squeeze(0).sum(-1)


BAGS = [([1, 2, 4, 5, 4], [0, 2]), ([1, 2, 3], [0, 1, 1]), ([7], [0])]
CALLS = {
    "bags of sums": (torch.nn.EmbeddingBag(10, 3, mode="sum"), BAGS),
    "bags of means": (torch.nn.EmbeddingBag(10, 3, mode="mean"), BAGS),
    "repeated rows": (Repeat(), [(random(3, 4), [1, 2, 3]), (random(2, 4), [0, 2]), (random(1, 4), [3])]),
    "chosen rows": (Head(), [(random(3, 4), [1, 0, 1]), (random(2, 4), [0, 1]), (random(2, 4), [0, 0])]),
}


@pytest.mark.parametrize("name", CALLS)
def test_export_gives_what_onnx_runtime_gives(name):
    network, calls = CALLS[name]
    calls = [tuple(map(torch.tensor, arguments)) for arguments in calls]
    axes = {"a": {0: "n"}, "b": {0: "n"}}
    torch.onnx.export(network, calls[0], file := io.BytesIO(), input_names=list(axes), dynamic_axes=axes, dynamo=False)
    check(onnx.load_from_string(file.getvalue()), *({"a": a.numpy(), "b": b.numpy()} for a, b in calls))
