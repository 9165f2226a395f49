"""A short run of the differential tests, and the failures that longer ones have shrunk. See docs/reliability.md."""

import os
import sys
from pathlib import Path

import pytest
from windows import run

HERE = Path(__file__).parent


def differential(*arguments):
    """In a process of its own, because it forks."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(HERE), *sys.path])}
    return run(sys.executable, "-m", "differential", *arguments, env=environment).stdout


@pytest.mark.parametrize("first", [0, 25, 50, 75, 100], ids=["native", "exact", "16 lanes", "baseline", "sanitized"])
def test_generated_graphs(first):
    assert "agreed with ONNX Runtime" in differential("--first", first, "--count", 21)


def test_shrunk_failures():
    assert "agreed with ONNX Runtime" in differential("--replay", *sorted((HERE / "shrunk").glob("*.onnx")))
