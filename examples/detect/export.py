"""Export a torchvision detector to ONNX, for one image [3, height, width] of any size with values from 0 to 1.

python export.py maskrcnn_resnet50_fpn detector.onnx                   # torchvision's pretrained weights
python export.py maskrcnn_resnet50_fpn detector.onnx --weights mine.pt --classes 3
"""

import argparse
import warnings
from pathlib import Path
from typing import Any

import torch
import torchscript
import torchvision


class OneImage(torch.nn.Module):
    """A detector takes a list of images and gives a list of dictionaries. This takes a tensor and gives a tuple."""

    def __init__(self, network: torch.nn.Module, outputs: list[str]) -> None:
        super().__init__()
        self.network, self.outputs = network, outputs

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, ...]:
        [found] = self.network([image])
        return tuple(found[name] for name in self.outputs)


def read_weights(path: Path) -> Any:
    """The state dictionary that `torch.save` wrote, or that of a TorchScript module."""
    if torchscript.is_torchscript(path):
        return torchscript.state_dict(path)
    return torch.load(path, map_location="cpu", weights_only=True)


def export(network: torch.nn.Module, path: Path, example: torch.Tensor) -> None:
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer warns about each of torchvision's assertions
        outputs = sorted(
            network.eval()([example])[0],
            key=["boxes", "labels", "scores", "masks", "keypoints", "keypoints_scores"].index,
        )
        axes = {"image": {1: "height", 2: "width"}} | {name: {0: "detections"} for name in outputs}
        torch.onnx.export(
            OneImage(network, outputs).eval(),
            (example,),
            path,
            dynamo=False,
            opset_version=17,
            input_names=["image"],
            output_names=outputs,
            dynamic_axes=axes,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", choices=torchvision.models.list_models(torchvision.models.detection), metavar="MODEL")
    parser.add_argument("output", type=Path)
    parser.add_argument("--weights", type=Path, help="a state dictionary or a TorchScript module")
    parser.add_argument("--classes", type=int, help="with --weights: their number of classes, the background included")
    options = parser.parse_args()
    if options.weights:
        network = torchvision.models.get_model(options.model, weights_backbone=None, num_classes=options.classes)
        network.load_state_dict(read_weights(options.weights))
    else:
        network = torchvision.models.get_model(options.model, weights="DEFAULT")
    export(network, options.output, torch.rand(3, 480, 640))


if __name__ == "__main__":
    main()
