"""Checking cases in child processes, which may crash, and shrinking the ones that fail."""

import collections
import multiprocessing
import re
import shutil

import graphs
import ingot
from graphs import value

from differential.cases import Case, part_of, side_by_side
from differential.coverage import Coverage
from differential.judging import Judge, onnx_runtime
from differential.running import run_every_way


def in_child(function):
    """The function's result, or a text that says how it failed."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def work():
        try:
            sender.send(function())
        except (ingot.Error, AssertionError) as error:
            sender.send(str(error))

    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        child.join()
        return f"the process ended with status {child.exitcode}"
    finally:
        child.join()


class Search:
    def __init__(self):
        self.coverage, self.tally = Coverage(), collections.Counter()

    def failures(self, cases, setting):
        """The complaints by seed. `cases` are by seed too."""

        def check():
            folder = graphs.new_folder()
            ways = run_every_way(side_by_side(cases.values()), setting, folder, self.coverage)
            shutil.rmtree(folder)
            judges = {seed: Judge(case, setting.precision) for seed, case in cases.items()}
            complaints = {seed: found for seed, judge in judges.items() if (found := judge.complaint(ways))}
            return complaints, self.coverage, sum((judge.tally for judge in judges.values()), collections.Counter())

        result = in_child(check)
        if not isinstance(result, str):
            self.coverage.update(result[1])
            self.tally += result[2]
            return result[0]
        if len(cases) == 1:
            return dict.fromkeys(cases, result)
        # The whole batch failed. The message often names the culprit.
        named = {int(seed) for seed in re.findall(r"\bg(\d+)_", result)} & cases.keys()
        suspects = named if 0 < len(named) < len(cases) else set(list(cases)[::2])
        parts = [{seed: case for seed, case in cases.items() if (seed in suspects) == side} for side in (True, False)]
        return self.failures(parts[0], setting) | self.failures(parts[1], setting) or {
            min(cases): f"its batch: {result}"
        }


def cut_at(case, name):
    """The case with a tensor turned into an input, or None if its values cannot be had."""
    earlier = part_of(case, [name])
    arrays = in_child(lambda: [Judge(earlier).answer(onnx_runtime, feed).get(name) for feed in range(len(case.feeds))])
    if isinstance(arrays, str) or any(array is None for array in arrays):
        return None
    shape = [sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*(x.shape for x in arrays), strict=True)]
    fed = Case(case.model, [feeds | {name: x} for feeds, x in zip(case.feeds, arrays, strict=True)], case.exact)
    return part_of(fed, case.outputs, [value(name, shape, arrays[0].dtype)])


def shrink(case, setting):
    """Ends the graph as early, and then starts it as late, as still fails."""

    def fails(candidate):
        return candidate is not None and Search().failures({0: candidate}, setting)

    def steps():
        return [name for node in case.model.graph.node for name in node.output if name in case.exact]

    case = next(filter(fails, (part_of(case, [name]) for name in steps())), case)
    for name in reversed(steps()):
        if name in steps() and name not in case.outputs and fails(candidate := cut_at(case, name)):
            case = candidate
    return case
