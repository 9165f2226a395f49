"""Whether the outputs of a case are right."""

import collections
import contextlib
import copy
import functools
import operator
import warnings

import numpy as np
import onnxruntime
from graphs import node
from ingot._allowance import Allowance, all_nodes
from onnx.reference import ReferenceEvaluator

from differential.cases import part_of
from differential.foreign import for_peers
from differential.running import Unoptimized

TOLERANCES = {None: 1e-4, "int16": 3e-3, "bf16": 2e-2}  # by `--precision`
SHARED_UNIT = 2**-13  # of the largest: in 16-bit integers, the numbers of a value in attention have one unit
MOST_WITHOUT_PEER = 0.01  # the share of all outputs that neither peer may be able to give
NO_PEER = "had no peer"

SUMS = {"MatMul", "Gemm", "Conv", "ConvTranspose", "ReduceSum", "ReduceMean", "CumSum", "AveragePool"}

# ONNX does not say what these do with NaN or an infinity, or its runtimes do not agree. Ingot must agree with itself.
UNSETTLED = {
    *("Relu", "LeakyRelu", "Clip", "Max", "Min", "Sign", "Sigmoid", "Tanh", "HardSigmoid", "HardSwish", "Erf", "Gelu"),
    *("MaxPool", "ReduceMax", "ReduceMin", "ArgMax", "ArgMin", "TopK", "Unique", "ScatterElements", "Softmax"),
    *("LogSoftmax", "Cast", "QuantizeLinear", "DynamicQuantizeLinear", "Resize", "RoiAlign", "DFT", "Det"),
    *("LayerNormalization", "InstanceNormalization", "Elu", "Softplus", "GridSample", "DeformConv"),
    *(
        "SimplifiedLayerNormalization",
        "LinearClassifier",
        "LinearRegressor",
        "SVMClassifier",
        "SVMRegressor",
        "Normalizer",
    ),
}


def onnx_runtime(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(for_peers(model).SerializeToString(), options)


def reference_evaluator(model):
    return ReferenceEvaluator(for_peers(model))


def with_noisy_sums(tolerance, model):
    """ONNX Runtime, with the terms of each sum shaken apart. Terms may cancel whatever the inputs are, as deviations
    from a mean do."""

    def shake(graph):
        nodes, integers = [], {name for one in graph.node if one.op_type == "Mod" for name in one.output}
        for one in graph.node:
            for attribute in one.attribute:
                if attribute.HasField("g"):
                    shake(attribute.g)
            if one.op_type in SUMS and one.input[0] not in integers:
                noise, shaken = f"{one.output[0]}_noise", f"{one.output[0]}_shaken"
                nodes.append(node("RandomUniformLike", one.input[:1], noise, low=1 - tolerance, high=1 + tolerance))
                nodes.append(node("Mul", [one.input[0], noise], shaken))
                one.input[0] = shaken
            nodes.append(copy.deepcopy(one))
        del graph.node[:]
        graph.node.extend(nodes)

    noisy = copy.deepcopy(model)
    shake(noisy.graph)
    onnxruntime.set_seed(0)
    return onnx_runtime(noisy)


PEERS = {"ONNX Runtime": onnx_runtime, "the reference": reference_evaluator}


class Judge:
    """ONNX Runtime decides. Where it disagrees or cannot run the case, ONNX's reference evaluator does."""

    def __init__(self, case, precision=None):
        self.case, self.tally, self._answers, self._sessions = case, collections.Counter(), {}, {}
        self._allowances, self._precision, self._tolerance = {}, precision, TOLERANCES[precision]
        self._noisy = functools.partial(with_noisy_sums, self._tolerance)

    def answer(self, engine, feed):
        """The outputs by name; none if the engine fails."""
        if (engine, feed) not in self._answers:
            self._answers[engine, feed] = {}
            with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
                if engine not in self._sessions:
                    self._sessions[engine] = engine(self.case.model)
                outputs = self._sessions[engine].run(None, self.case.feeds[feed])
                self._answers[engine, feed] = dict(zip(self.case.outputs, map(np.asarray, outputs), strict=True))
        return self._answers[engine, feed]

    def wrong_floats(self, name, feed, got, wanted, engines):
        """An element passes if any of the engines finds its operands large enough."""
        feeds, pick = self.case.feeds[feed], operator.itemgetter(self.case.outputs.index(name))
        floats = [x[np.isfinite(x)] for x in feeds.values() if x.dtype.kind == "f"]
        largest = max((np.abs(x).max(initial=2) / 2 for x in floats), default=1)
        wrong = np.ones(got.shape, bool)
        if self._precision:
            with np.errstate(invalid="ignore"):
                wrong = ~(np.abs(got - wanted) <= SHARED_UNIT * np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
        for engine in (*engines, self._noisy):
            if (engine, feed) not in self._allowances:
                self._allowances[engine, feed] = Allowance(engine, self.case.model, feeds, self._tolerance)
            if wrong.any():
                with warnings.catch_warnings(action="ignore"):
                    wrong &= self._allowances[engine, feed].wrong(got, wanted, pick, largest)
        return wrong

    def difference(self, name, feed, got, wanted, engines):
        """In words, or None."""
        if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
            return f"{got.dtype}{list(got.shape)} is not {wanted.dtype}{list(wanted.shape)}"
        wrong = np.asarray((got != wanted) & ((got == got) | (wanted == wanted)))
        if wrong.any() and wanted.dtype.kind == "f" and not self.case.exact[name]:
            wrong = self.wrong_floats(name, feed, got, wanted, engines)
        if not wrong.any():
            return None
        at = tuple(map(int, np.argwhere(wrong)[0]))
        return f"{wrong.sum()} of {wrong.size} differ; at {list(at)}, {got[at]} is not {wanted[at]}"

    def against_itself(self, name, feed, got, wanted):
        return self.difference(name, feed, got, wanted, [onnx_runtime, Unoptimized])

    def is_unsettled(self, name, feed):
        if all(np.isfinite(array).all() for array in self.case.feeds[feed].values()):
            return False
        nodes = all_nodes(part_of(self.case, [name]).model.graph)
        return any(one.op_type in UNSETTLED or one.domain == "com.microsoft" for one in nodes)

    def against_peers(self, name, feed, got):
        complaints = []
        for peer, engine in PEERS.items():
            if name in (answer := self.answer(engine, feed)):
                if not (found := self.difference(name, feed, got, answer[name], [engine])):
                    self.tally[f"agreed with {peer}"] += 1
                    return None
                complaints.append(f"against {peer}, {found}")
        if complaints and not self.is_unsettled(name, feed):
            return "; ".join(complaints)
        self.tally["agreed with the unoptimized twin alone" if complaints else NO_PEER] += 1
        found = self.against_itself(name, feed, got, self.answer(Unoptimized, feed)[name])
        return found and f"against the unoptimized twin, {found}"

    def complaint_about(self, name, feed, ways):
        results = {way: outputs[feed][name] for way, outputs in ways.items()}
        first_way, first = next(iter(results.items()))
        for way, got in results.items():
            if got is None:
                return f"on {way} it depends on the number of threads"
            if found := self.against_itself(name, feed, got, first):
                return f"{way} against {first_way}, {found}"
        return self.against_peers(name, feed, first)

    def complaint(self, ways):
        for name in self.case.outputs:
            for feed in range(len(self.case.feeds)):
                if found := self.complaint_about(name, feed, ways):
                    return f"output {name}, feed {feed}: {found}"
        return None
