"""The models that `make bench` times. Each is exported once into a folder, with one input beside it.

Speed does not depend on what a float network has learnt, so the weights are seeded and nothing is downloaded.
"""

import subprocess
import sysconfig
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
import transformers
from onnxruntime import quantization
from torch import Tensor, nn

Feeds = dict[str, Tensor]


class Wrapped(nn.Module):
    """Gives a network plain tensors in and out."""

    def __init__(self, network: nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.network, self.call = network, call

    def forward(self, *inputs: Tensor) -> Any:
        return self.call(self.network, *inputs)


class UNet(nn.Module):
    def __init__(self, widths: tuple[int, ...] = (32, 64, 128, 256)) -> None:
        super().__init__()
        self.down = nn.ModuleList(self.pair(*sizes) for sizes in zip((3, *widths), widths, strict=False))
        self.grow = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, 2) for width in widths[-2::-1])
        self.up = nn.ModuleList(self.pair(2 * width, width) for width in widths[-2::-1])
        self.head = nn.Conv2d(widths[0], 2, 1)

    @staticmethod
    def pair(channels: int, width: int) -> nn.Module:
        layer = torchvision.ops.Conv2dNormActivation
        return nn.Sequential(layer(channels, width), layer(width, width))

    def forward(self, image: Tensor) -> Tensor:
        levels = [self.down[0](image)]
        for block in self.down[1:]:
            levels.append(block(nn.functional.max_pool2d(levels[-1], 2)))
        features = levels.pop()
        for grow, block in zip(self.grow, self.up, strict=True):
            features = block(torch.cat([levels.pop(), grow(features)], 1))
        return torch.sigmoid(self.head(features))


def settled(network: nn.Module, side: int) -> nn.Module:
    """Fits the batch norms to random images, so that activations neither vanish nor explode."""
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = None
            layer.weight.fill_(0.5)
    network.train()(torch.randn(4, 3, side, side))
    return network.eval()


def on_images(make: Callable[[], nn.Module], side: int = 224) -> tuple[nn.Module, Feeds]:
    return settled(make(), side), {"image": torch.randn(1, 3, side, side)}


def encoder(network: nn.Module, example: Tensor) -> tuple[nn.Module, Feeds]:
    return Wrapped(network, lambda net, x: net(x).last_hidden_state), {"input": example}


def minilm() -> tuple[nn.Module, Feeds]:
    config = transformers.BertConfig(
        hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
    )
    return encoder(transformers.BertModel(config), torch.randint(1000, 30000, (1, 128)))


def dinov2_small() -> tuple[nn.Module, Feeds]:
    config = transformers.Dinov2Config(hidden_size=384, num_attention_heads=6, patch_size=14)
    return encoder(transformers.Dinov2Model(config), torch.randn(1, 3, 224, 224))


def whisper_encoder() -> tuple[nn.Module, Feeds]:
    return encoder(transformers.WhisperModel(transformers.WhisperConfig()).encoder, torch.randn(1, 80, 3000))


def gpt2_step() -> tuple[nn.Module, Feeds]:
    def step(network: nn.Module, token: Tensor, *past: Tensor) -> list[Tensor]:
        cache = transformers.DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, layer)
        logits = network(token, past_key_values=cache).logits
        return [logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))]

    past = {f"past_{index}": torch.randn(1, 12, 128, 64) for index in range(12)}
    network = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=6))
    return Wrapped(network, step), {"token": torch.tensor([[464]])} | past


def detector(network: nn.Module, height: int, width: int) -> tuple[nn.Module, Feeds]:
    return Wrapped(network, lambda net, x: tuple(net([x])[0].values())), {"image": torch.rand(3, height, width)}


def ssd() -> tuple[nn.Module, Feeds]:
    network = torchvision.models.detection.ssd300_vgg16(weights_backbone=None, num_classes=21, score_thresh=0.75)
    return detector(network, 300, 300)


def mask_rcnn() -> tuple[nn.Module, Feeds]:
    network = torchvision.models.detection.maskrcnn_resnet50_fpn(weights_backbone=None, box_score_thresh=0.0)
    settled(network.backbone, 256)
    return detector(network, 480, 640)


@dataclass(frozen=True)
class Recipe:
    make: Callable[[], tuple[nn.Module, Feeds]]
    dynamo: bool = False
    plain_cnn: bool = False  # ncnn runs it too
    any_size: bool = False  # OpenVINO refuses Mask R-CNN for one fixed size
    quantized: str = ""  # "static" or "dynamic"


RECIPES = {
    "resnet18": Recipe(lambda: on_images(torchvision.models.resnet18), plain_cnn=True),
    "resnet50": Recipe(lambda: on_images(torchvision.models.resnet50), plain_cnn=True),
    "mobilenet_v2": Recipe(lambda: on_images(torchvision.models.mobilenet_v2), plain_cnn=True),
    "efficientnet_b0": Recipe(lambda: on_images(torchvision.models.efficientnet_b0), plain_cnn=True),
    "unet": Recipe(lambda: on_images(UNet, 256), plain_cnn=True),
    "ssd": Recipe(ssd),
    "mask_rcnn": Recipe(mask_rcnn, any_size=True),
    "minilm": Recipe(minilm, dynamo=True),
    "dinov2_small": Recipe(dinov2_small, dynamo=True),
    "whisper_encoder": Recipe(whisper_encoder, dynamo=True),
    "gpt2_step": Recipe(gpt2_step, dynamo=True),
    "resnet50_int8": Recipe(lambda: on_images(torchvision.models.resnet50), quantized="static"),
    "minilm_int8": Recipe(minilm, dynamo=True, quantized="dynamic"),
}


class OneBatch:
    """The calibration data that ONNX Runtime's quantizer asks for."""

    def __init__(self, feeds: dict[str, np.ndarray]) -> None:
        self.left = [feeds]

    def get_next(self) -> dict[str, np.ndarray] | None:
        return self.left.pop() if self.left else None


def export(name: str, folder: Path) -> None:
    """Writes model.onnx, feeds.npz and, for a plain CNN, ncnn's two files."""
    recipe, target = RECIPES[name], folder / "model.onnx"
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as scratch:
        network, feeds = recipe.make()
        example, arrays = tuple(feeds.values()), {key: tensor.numpy() for key, tensor in feeds.items()}
        source = Path(scratch, "float.onnx") if recipe.quantized else target
        torch.onnx.export(
            network.eval(),
            example,
            source,
            input_names=list(feeds),
            dynamic_axes={"image": {1: "height", 2: "width"}} if recipe.any_size else None,
            dynamo=recipe.dynamo,
            opset_version=18 if recipe.dynamo else 17,
            external_data=False,
            verbose=False,
        )
        if recipe.quantized == "static":
            unsigned = quantization.QuantType.QUInt8
            quantization.quantize_static(
                source, target, OneBatch(arrays), per_channel=True, reduce_range=True, activation_type=unsigned
            )
        elif recipe.quantized == "dynamic":
            quantization.quantize_dynamic(source, target, per_channel=True, reduce_range=True)
        if recipe.plain_cnn:
            pnnx = Path(sysconfig.get_path("scripts"), "pnnx")
            subprocess.run([pnnx, target.name, "fp16=0"], cwd=folder, check=True, capture_output=True)
    np.savez(folder / "feeds.npz", **arrays)
