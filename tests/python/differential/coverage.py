"""What the graphs have reached: operations, passes that changed something, and kernels."""

import re

import ingot
from hosts import ROOT

# Custom operators are the user's code, and transfers are for GPUs. Both have tests of their own.
OPERATIONS = {
    name
    for header in (ROOT / "src" / "ir").glob("*.h")
    for name in re.findall(r'name\(\) const override \{ return "(\w+)"', header.read_text())
} - {"custom", "transfer"}


class Coverage:
    def __init__(self):
        self.operations, self.passes, self.useful_passes, self.kernels = set(), set(), set(), set()

    def add(self, library, sources):
        self.kernels.update(layer["kernel"] for layer in ingot.inspect(library)["models"][0]["layers"])
        before = None
        for file in sorted(sources.glob("graphs/*.txt")) if sources else []:
            title, graph = file.read_text().split("\n", 1)
            name = re.match(r"// (.*) took", title)[1]
            self.passes.add(name)
            if graph != before:
                self.useful_passes.add(name)
                self.operations.update(re.findall(r"(?:^ *|\] )= (\w+)", graph, re.MULTILINE))
            before = graph

    def update(self, other):
        for name, found in vars(other).items():
            getattr(self, name).update(found)

    def missing(self):
        return sorted(OPERATIONS - self.operations) + sorted(self.passes - self.useful_passes)
