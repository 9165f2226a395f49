"""Models that the tests of several folders share."""

import numpy as np
from graphs import graph, model, node, random, value

FOR_EVER = 10**12


def counting(*steps):
    """Unless `steps` replace the body, each iteration adds 1 to `x`. Two layers come before the Loop."""
    ports = [value("i", [], np.int64), value("go", [], bool), value("old", ["rows", 64])]
    steps = steps or [node("MatMul", "old eye", "same"), node("Add", "same one", "new")]
    body = graph([*steps, node("Identity", "go", "on")], ports, "on new")
    nodes = [
        node("MatMul", "x eye", "a"),
        node("MatMul", "a eye", "b"),
        node("Loop", ["count", "", "b"], "y", body=body),
    ]
    constants = {"one": np.float32(1), "eye": np.eye(64, dtype=np.float32)}
    return model(nodes, [value("count", [], np.int64), value("x", ["rows", 64])], "y", constants)


def counting_feeds(count):
    return {"count": np.array(count), "x": np.zeros((1, 64), np.float32)}


def convolution(height=20):
    nodes = [node("Conv", "x w", "y", pads=[1, 1, 1, 1])]
    return model(nodes, [value("x", [1, 32, height, 20])], "y", {"w": random(32, 32, 3, 3)})
