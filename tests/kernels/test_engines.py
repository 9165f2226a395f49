"""Builds engines.cpp for each width of vector, with a sanitizer, and runs it."""

from pathlib import Path

import pytest
from hosts import ROOT
from windows import run

FEATURES = Path("/proc/cpuinfo").read_text().split()
VARIANTS = {
    "baseline": ("sse2", None, "-DINGOT_LANES=4"),
    "avx2": ("avx2", "avx_vnni", "-DINGOT_LANES=8", "-march=x86-64-v3"),
    "avx2x16": ("avx2", None, "-DINGOT_LANES=16", "-march=x86-64-v3"),
    "avx512": ("avx512vl", "avx512_vnni", "-DINGOT_LANES=16", "-march=x86-64-v4"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_engines_give_exact_sums(tmp_path, variant):
    needed, dot_product, *flags = VARIANTS[variant]
    if needed not in FEATURES:
        pytest.skip(f"this processor has no {variant}")
    source, program = Path(__file__).with_name("engines.cpp"), tmp_path / "engines"
    run("clang++-22", "-std=c++20", "-O1", "-fsanitize=address", *flags, f"-I{ROOT}", source, "-o", program)
    for arguments in [[], ["dot"]] if dot_product in FEATURES else [[]]:
        assert run(program, *arguments).stdout == "910 cases\n"
