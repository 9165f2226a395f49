"""What the graphs have reached: operations, passes that changed something, and kernels."""

import re

import ingot
from hosts import ROOT

# Custom operators are the user's code, and have tests of their own.
OPERATIONS = {
    name
    for header in (ROOT / "src" / "ir" / "operations").glob("*.h")
    for name in re.findall(r'name\(\) const override \{ return "(\w+)"', header.read_text())
} - {"custom"}

# By the first two parts of their names. What follows those is the format of the weights.
KERNELS = {
    *("attention.blockwise", "matmul.tiled", "matmul.int8", "conv.int8", "conv.int8_depthwise"),
    *("conv.direct", "conv.staged", "conv.planar", "conv.clipped", "conv.depthwise", "conv.expand_depthwise"),
    *("matmul.thin", "matmul.small", "matmul.unpacked", "matmul.row", "conv.thin"),
    *("conv.narrow_groups", "conv.winograd2x2", "conv.winograd4x4", "conv.winograd6x6"),
    *("normalize.softmax", "normalize.log_softmax", "normalize.root_mean_square", "normalize.standard_score"),
    *(
        "map.general",
        "map.turned",
        "map.vector",
        "reduce.general",
        "reduce.across_results",
        "reduce.along_terms",
        "copy",
        "scatter.general",
    ),
    *("cumulative.general", "determinant.general", "fourier.general", "uniform.general", "value_range"),
    *("flags.count", "flags.list", "group_rows", "top_k", "roi_align", "suppress"),
}


class Coverage:
    def __init__(self):
        self.operations, self.passes, self.useful_passes, self.kernels = set(), set(), set(), set()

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

    def update(self, other):
        for name, found in vars(other).items():
            getattr(self, name).update(found)

    def missing(self):
        return self.missing_from_graphs() + sorted(KERNELS - self.kernels)

    def missing_from_graphs(self):
        return sorted(OPERATIONS - self.operations) + sorted(self.passes - self.useful_passes)

    def unlisted(self):
        return sorted(self.kernels - KERNELS)
