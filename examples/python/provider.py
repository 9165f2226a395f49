"""Classify a picture of a digit with ONNX Runtime, and Ingot as its execution provider.

python provider.py ../digits/digits.onnx ../digits/seven.pgm
"""

import sys

import numpy as np
import onnxruntime
import onnxruntime_ep_ingot

onnxruntime_ep_ingot.register()
options = onnxruntime.SessionOptions()
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")  # optional: insist that Ingot takes every node
session = onnxruntime.InferenceSession(sys.argv[1], options, providers=["IngotExecutionProvider"])

image = np.loadtxt(sys.argv[2], np.float32, skiprows=1).reshape(1, 1, 8, 8) / 255
(probabilities,) = session.run(None, {"image": image})
print(f"This is a {probabilities.argmax()} ({probabilities.max():.1%})")
