"""What the graphs have reached: operations, passes that changed something, methods and kernels."""

import re

import ingot
import onnx
from commands import cpu_methods, report
from hosts import ROOT

# Custom operators are the user's code, and have tests of their own.
OPERATIONS = {
    name
    for header in (ROOT / "src" / "ir" / "operations").glob("*.h")
    for name in re.findall(r'name\(\) const override \{ return "(\w+)"', header.read_text())
} - {"custom"}

# The compiler lists its methods, so a new one is required at once. These are the kernels of those that have several.
KERNELS = {
    *("normalize.softmax", "normalize.log_softmax", "normalize.root_mean_square", "normalize.standard_score"),
    *("flags.count", "flags.list"),
}


class Coverage:
    def __init__(self):
        self.operations, self.passes, self.useful_passes, self.kernels = set(), set(), set(), set()
        self.methods, self.required_methods = set(), set(cpu_methods()) - {"custom"}

    def add(self, library, sources):
        layers = ingot.inspect(library)["models"][0]["layers"]
        self.kernels.update(".".join(layer["kernel"].split(".")[:2]) for layer in layers)
        before = None
        for file in sorted(sources.glob("graphs/[0-9]*.txt")) if sources else []:
            title, graph = file.read_text().split("\n", 1)
            name = re.match(r"// (.*) took", title)[1]
            self.passes.add(name)
            if graph != before:
                self.useful_passes.add(name)
                self.operations.update(re.findall(r"(?:^ *|\] )= (\w+)", graph, re.MULTILINE))
            before = graph

    def add_methods(self, model, folder, flags):
        """A library does not tell: one kernel may serve several methods."""
        if self.required_methods - self.methods:
            onnx.save(model, folder / "model.onnx")
            offers = report("inspect", folder / "model.onnx", "--offers", *flags)["offers"]
            self.methods.update(decision["chosen"] for decision in offers if decision["chosen"])

    def update(self, other):
        for name, found in vars(other).items():
            getattr(self, name).update(found)

    def missing(self):
        return (
            self.missing_from_graphs() + sorted(self.required_methods - self.methods) + sorted(KERNELS - self.kernels)
        )

    def missing_from_graphs(self):
        return sorted(OPERATIONS - self.operations) + sorted(self.passes - self.useful_passes)
