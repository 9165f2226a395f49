"""The node tests of the onnx package. Each model is compiled before its data is seen.

Those in failing_node_tests.txt must fail and all others must pass, so the list cannot go stale.
"""

import re

import pytest
from android import ANDROID_ARM64, ANDROID_X64
from hosts import ARMV7, WINDOWS32
from javascript import NODE
from node_tests import BATCH_COUNT, FAILING, LIST, SIGNS, cases, has_plain_ports, problems_with

OTHER_HOSTS = [WINDOWS32, ARMV7, NODE, ANDROID_ARM64, ANDROID_X64]
SHARES = 24


def described(problems):
    return "\n".join(f"{name}: {' '.join(problem.split())[:400]}" for name, problem in problems.items())


@pytest.mark.parametrize("batch", range(BATCH_COUNT))
def test_unlisted_ones_pass(batch):
    names = [name for name in cases() if name not in FAILING]
    # Neighbours in the alphabet share most of their kernels.
    problems = problems_with(names[len(names) * batch // BATCH_COUNT : len(names) * (batch + 1) // BATCH_COUNT])
    assert not problems, described(problems)


@pytest.mark.parametrize("host", OTHER_HOSTS, ids=lambda host: host.name)
def test_a_share_passes_on_each_other_host(host):
    names = [name for name, case in cases().items() if name not in FAILING and has_plain_ports(case)]
    assert len(names) > 50 * SHARES
    problems = problems_with(names[OTHER_HOSTS.index(host) :: SHARES], host)
    assert not problems, described(problems)


@pytest.mark.parametrize("reason", sorted(set(FAILING.values())))
def test_listed_ones_fail_for_their_reason(reason):
    (sign,) = [sign for words, sign in SIGNS.items() if words in reason]
    for name in [name for name in FAILING if FAILING[name] == reason]:
        # A test of random numbers may pass by chance, but not six times in a row.
        problem = next(filter(None, (problems_with([name]).get(name) for _ in range(6))), None)
        assert problem, f"take {name} out of {LIST.name}"
        assert re.search(sign, problem) and "internal error" not in problem, f"{name}: {problem}"
