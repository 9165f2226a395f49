"""Compile a model and classify a picture: classify.py examples/digits/digits.onnx examples/digits/seven.pgm"""

import sys
import tempfile
from pathlib import Path

import ingot
import numpy as np

if __name__ == "__main__":
    model_file, picture = sys.argv[1:]
    image = np.loadtxt(picture, np.float32, skiprows=1).reshape(1, 1, 8, 8) / 255
    extension = {"win32": "dll", "darwin": "dylib"}.get(sys.platform, "so")
    with tempfile.TemporaryDirectory() as folder:
        library = ingot.compile(model_file, Path(folder, f"digits.{extension}"), cpu="native")
        with ingot.load(library) as model:
            (probabilities,) = model.run({"image": image})
    print(f"This is a {probabilities.argmax()}, with probability {probabilities.max():f}")
