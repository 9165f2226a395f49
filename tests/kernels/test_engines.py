"""Builds engines.cpp for each width of vector, with a sanitizer, and runs it."""

from pathlib import Path

import pytest
from hosts import ROOT
from windows import run

FEATURES = Path("/proc/cpuinfo").read_text().split()
DOT, BFLOATS, MATRIX_UNIT, BYTE_MATRIX = 4, 8, 16, 64
# What the processor needs for a variant, and for each further set of features. Arm's and avx2x16's are portable twins.
# The real matrix unit must be asked for, as `create` does: test_precision.py runs it.
VARIANTS = {
    "baseline": ("sse2", {}, "-DINGOT_LANES=4"),
    "arm": ("sse2", {DOT: "sse2", DOT | BYTE_MATRIX: "sse2"}, "-DINGOT_LANES=4", "-DINGOT_ARM_TWINS"),
    "avx2": ("avx2", {DOT: "avx_vnni"}, "-DINGOT_LANES=8", "-march=x86-64-v3"),
    "avx2x16": ("avx2", {BFLOATS | MATRIX_UNIT: "avx2"}, "-DINGOT_LANES=16", "-march=x86-64-v3"),
    "avx512": ("avx512vl", {DOT: "avx512_vnni", BFLOATS: "avx512_bf16"}, "-DINGOT_LANES=16", "-march=x86-64-v4"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_engines_give_exact_sums(tmp_path, variant):
    needed, optional, *flags = VARIANTS[variant]
    if needed not in FEATURES:
        pytest.skip(f"this processor has no {variant}")
    source, program = Path(__file__).with_name("engines.cpp"), tmp_path / "engines"
    run("clang++-22", "-std=c++20", "-O1", "-fsanitize=address", *flags, f"-I{ROOT}", source, "-o", program)
    for features in [0, *(bits for bits, flag in optional.items() if flag in FEATURES)]:
        assert run(program, str(features)).stdout == "999 cases\n"
