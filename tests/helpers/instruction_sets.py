"""Running one model on the code of every instruction set."""

from pathlib import Path

import ingot
from graphs import assert_same, build, reference

FLAGS = Path("/proc/cpuinfo").read_text().split()
# Where AVX-512 is missing, its 16-lane code runs on AVX2.
VARIANTS = ["baseline", "avx2", "avx512" if "avx512vl" in FLAGS else "avx2x16"]
WITH_MATRIX_UNIT = ["avx2x16", "avx512"] if "amx_bf16" in FLAGS else ["avx2x16"]


def on_every_set(source, variants=VARIANTS, **options):
    """A library that is portable at least, and a loaded model for each set."""
    library = build(source, cpu=[*variants, "avx512"], **options)
    return library, [ingot.load(library, threads=2, instruction_set=name) for name in variants]


def check_every_set(source, feeds, tolerance=1e-5, **options):
    """Compares each with ONNX Runtime, and returns the portable library."""
    portable, models = on_every_set(source, **options)
    wanted = reference(source, feeds)
    for loaded in models:
        assert_same(loaded.run(feeds), wanted, tolerance)
    return portable
