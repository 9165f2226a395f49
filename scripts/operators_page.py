"""Prints docs/reference/operators.md, from the importer's table and the operators that the onnx package defines."""

import json
import subprocess
import sys
import textwrap
from collections import defaultdict
from pathlib import Path

import onnx

INTRODUCTION = """\
# Operators

Ingot imports {imported} of the {defined} operators of ONNX's default domain, each from the opset in the table up to
opset {newest}. `ingot operators` prints the same table. Functions that a model defines itself are inlined, whatever
their domain. [Control flow](control-flow.md) covers If, Loop, Scan, sequences, optionals and the recurrent layers.

The table also has the experimental operators that ONNX withdrew, and those of
[MMDeploy and TensorRT](operator-notes.md#mmdeploys-and-tensorrts-operators), where `*::` stands for any domain. Sparse
tensors are made dense, and an attribute whose name starts with `__` is ignored.

[ONNX Runtime's own operators](operator-notes.md#onnx-runtimes-operators) are those of `com.microsoft`. Bitcast,
Bucketize, Erfc, Erfinv and TruncateMod are TensorFlow's, which tf2onnx passes through.

<!-- Generated: python scripts/operators_page.py > docs/reference/operators.md, with build/site on PYTHONPATH -->

## Not supported

Compiling stops with one message that names every such operator in the model. Tensors of complex numbers are
refused too. [Strings](operator-notes.md#strings) pass only through operators that are made for them or move elements.
"""

NODE_TESTS = """\
## Node tests

The node tests of ONNX {version} run in `make test`. All pass but these:

| Tests | Why they fail |
| --- | --- |"""


def failing_node_tests() -> list[str]:
    """A row for each reason."""
    names = defaultdict(list)
    for line in (
        (Path(__file__).parents[1] / "tests/src/onnx/operators/failing_node_tests.txt").read_text().splitlines()
    ):
        if line and not line.startswith("#"):
            name, reason = line.split(": ", 1)
            names[reason].append(f"`{name.removeprefix('test_')}`")
    return [f"| {', '.join(tests)} | {reason[0].upper()}{reason[1:]}. |" for reason, tests in names.items()]


def page() -> str:
    listed = subprocess.run([sys.executable, "-m", "ingot", "operators", "--json"], capture_output=True, check=True)
    operators = json.loads(listed.stdout)["operators"]
    defined = defaultdict(set)
    for schema in onnx.defs.get_all_schemas():
        defined[schema.domain].add(schema.name)
    known = {operator["name"] for operator in operators}
    counts = {"imported": len(defined[""] & known), "defined": len(defined[""])}
    lines = [INTRODUCTION.format(**counts, newest=onnx.defs.onnx_opset_version())]
    for domain, names in sorted(defined.items()):
        if missing := sorted(name for name in names if (f"{domain}::{name}" if domain else name) not in known):
            item = f"- {f'`{domain}`' if domain else 'The default domain'}: {', '.join(missing)}."
            lines += textwrap.wrap(item, 120, subsequent_indent="  ")
    lines += ["", NODE_TESTS.format(version=onnx.__version__), *failing_node_tests()]
    lines += ["", "## Supported", "", "| Operator | From opset | Limits |", "| --- | ---: | --- |"]
    lines += [f"| {operator['name']} | {operator['since']} | {operator['limits']} |" for operator in operators]
    return "\n".join(lines)


if __name__ == "__main__":
    print(page())
