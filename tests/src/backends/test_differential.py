"""A short run of the differential tests, and the failures that longer ones shrank. See docs/internals/testing.md."""

import sys
from pathlib import Path

import pytest
from differential.running import BATCH, ROTATION
from windows import run

HERE = Path(__file__).parent


def differential(*arguments):
    """In a process of its own, because it forks."""
    return run(sys.executable, "-m", "differential", *arguments).stdout


@pytest.mark.parametrize("number", range(len(ROTATION)))
def test_generated_graphs_in_each_setting(number):
    assert "agreed with ONNX Runtime" in differential("--first", number * BATCH, "--count", 14)


def test_shrunk_failures():
    assert "agreed with ONNX Runtime" in differential("--replay", *sorted((HERE / "shrunk").glob("*.onnx")))
