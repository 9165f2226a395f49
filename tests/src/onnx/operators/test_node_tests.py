"""The node tests of the onnx package. Each model is compiled before its data is seen.

Those in failing_node_tests.txt must fail and all others must pass, so the list cannot go stale.
"""

import re

import pytest
from node_tests import BATCH_COUNT, FAILING, LIST, SIGNS, cases, problems_with


@pytest.mark.parametrize("batch", range(BATCH_COUNT))
def test_unlisted_ones_pass(batch):
    names = [name for name in cases() if name not in FAILING]
    # Neighbours in the alphabet share most of their kernels.
    problems = problems_with(names[len(names) * batch // BATCH_COUNT : len(names) * (batch + 1) // BATCH_COUNT])
    assert not problems, "\n".join(f"{name}: {' '.join(problem.split())[:400]}" for name, problem in problems.items())


@pytest.mark.parametrize("reason", sorted(set(FAILING.values())))
def test_listed_ones_fail_for_their_reason(reason):
    (sign,) = [sign for words, sign in SIGNS.items() if words in reason]
    for name in [name for name in FAILING if FAILING[name] == reason]:
        # A test of random numbers may pass by chance, but not six times in a row.
        problem = next(filter(None, (problems_with([name]).get(name) for _ in range(6))), None)
        assert problem, f"take {name} out of {LIST.name}"
        assert re.search(sign, problem) and "internal error" not in problem, f"{name}: {problem}"
