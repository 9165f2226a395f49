"""Train digits.onnx, and draw the picture that the examples classify. Needs torch, scikit-learn, onnx and Pillow.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak, from the
UCI Machine Learning Repository: 1,797 pictures of 8x8 pixels, light on dark.
"""

from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw
from sklearn.datasets import load_digits
from torch import nn

FOLDER = Path(__file__).parent
TRAINING_COUNT = 1500


def train() -> nn.Module:
    digits = load_digits()
    images = torch.tensor(digits.images / 16, dtype=torch.float32).unsqueeze(1)
    labels = torch.tensor(digits.target)
    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, padding=1),
        nn.BatchNorm2d(32),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(32 * 4 * 4, 10),
    )
    optimizer = torch.optim.AdamW(network.parameters(), lr=2e-3)
    for _ in range(15):
        for batch in torch.randperm(TRAINING_COUNT).split(50):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(images[batch]), labels[batch]).backward()
            optimizer.step()
    network.eval()
    correct = network(images[TRAINING_COUNT:]).argmax(1) == labels[TRAINING_COUNT:]
    print(f"{correct.sum()} of {len(correct)} held-out pictures are right")
    return network.append(nn.Softmax(1)).eval()


def draw_seven() -> None:
    picture = Image.new("L", (64, 64))
    pen = ImageDraw.Draw(picture)
    pen.line([(14, 7), (47, 7), (25, 62)], fill=255, width=12, joint="curve")
    pen.line([(20, 34), (52, 32)], fill=255, width=9)
    picture.save(FOLDER / "seven.png", optimize=True)
    small = np.asarray(picture.resize((8, 8), Image.Resampling.BILINEAR))
    np.savetxt(FOLDER / "seven.pgm", small, "%3d", header="P2 8 8 255", comments="")


if __name__ == "__main__":
    torch.onnx.export(
        train(),
        (torch.zeros(1, 1, 8, 8),),
        FOLDER / "digits.onnx",
        input_names=["image"],
        output_names=["probabilities"],
        opset_version=17,
        dynamo=False,
    )
    draw_seven()
