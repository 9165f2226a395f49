"""Whether the outputs of a case are right."""

import collections
import contextlib
import warnings

import numpy as np
import onnxruntime
from onnx.reference import ReferenceEvaluator

from differential.cases import all_nodes, part_of

TOLERANCE = 1e-4

# ONNX does not say what these do with NaN or an infinity, or its runtimes do not agree. Ingot must agree with itself.
UNSETTLED = {
    *("Relu", "LeakyRelu", "Clip", "Max", "Min", "Sign", "Sigmoid", "Tanh", "HardSigmoid", "HardSwish", "Erf", "Gelu"),
    *("MaxPool", "ReduceMax", "ReduceMin", "ArgMax", "ArgMin", "TopK", "Unique", "ScatterElements", "Softmax"),
    *("LogSoftmax", "Cast", "QuantizeLinear", "DynamicQuantizeLinear", "Resize", "RoiAlign", "DFT", "Det"),
    *("LayerNormalization", "InstanceNormalization", "Elu", "Softplus"),
}


def difference(got, wanted, exact):
    """In words, or None. A value can cancel to nearly nothing, so the error is taken against 1 at the least."""
    if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
        return f"{got.dtype}{list(got.shape)} is not {wanted.dtype}{list(wanted.shape)}"
    if wanted.dtype.kind == "f":
        allowed = 0 if exact else TOLERANCE * float(np.abs(wanted[np.isfinite(wanted)]).max(initial=1))
        wrong = ~np.isclose(got, wanted, rtol=0, atol=allowed, equal_nan=True)
    else:
        wrong = np.asarray(got != wanted)
    if not wrong.any():
        return None
    at = tuple(map(int, np.argwhere(wrong)[0]))
    return f"{wrong.sum()} of {wrong.size} differ; at {list(at)}, {got[at]} is not {wanted[at]}"


def onnx_runtime(case):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(case.model.SerializeToString(), options)


class Judge:
    """ONNX Runtime decides. Where it disagrees or cannot run the case, ONNX's reference evaluator does."""

    def __init__(self, case):
        self.case, self.tally, self._answers, self._sessions = case, collections.Counter(), {}, {}

    def answer(self, engine, feed):
        """The outputs by name; none if the engine fails."""
        if (engine, feed) not in self._answers:
            self._answers[engine, feed] = {}
            with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
                if engine not in self._sessions:
                    self._sessions[engine] = engine(self.case)
                outputs = self._sessions[engine].run(None, self.case.feeds[feed])
                self._answers[engine, feed] = dict(zip(self.case.outputs, map(np.asarray, outputs), strict=True))
        return self._answers[engine, feed]

    def against_peers(self, name, feed, got):
        complaints = []
        for peer, engine in ("ONNX Runtime", onnx_runtime), ("the reference", reference_evaluator):
            if name in (answer := self.answer(engine, feed)):
                if not (found := difference(got, answer[name], self.case.exact[name])):
                    self.tally[f"agreed with {peer}"] += 1
                    return None
                complaints.append(f"against {peer}, {found}")
        self.tally["had no peer"] += not complaints
        return "; ".join(complaints)

    def complaint_about(self, name, feed, ways):
        results = {way: outputs[feed][name] for way, outputs in ways.items()}
        first_way, first = next(iter(results.items()))
        for way, got in results.items():
            if got is None:
                return f"on {way} it depends on the number of threads"
            if found := difference(got, first, self.case.exact[name]):
                return f"{way} against {first_way}, {found}"
        finite = all(np.isfinite(array).all() for array in self.case.feeds[feed].values())
        if finite or not any(node.op_type in UNSETTLED for node in all_nodes(part_of(self.case, [name]).model.graph)):
            return self.against_peers(name, feed, first)
        self.tally["agreed with the unoptimized twin alone"] += 1
        return None

    def complaint(self, ways):
        for name in self.case.outputs:
            for feed in range(len(self.case.feeds)):
                if found := self.complaint_about(name, feed, ways):
                    return f"output {name}, feed {feed}: {found}"
        return None


def reference_evaluator(case):
    return ReferenceEvaluator(case.model)
