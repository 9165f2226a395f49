"""Running one model on the code of every instruction set."""

from pathlib import Path

import ingot
from graphs import assert_same, build, reference


def on_every_set(source, **options):
    """The portable library, and a loaded model for each set."""
    portable = build(source, cpu="portable", **options)
    models = [ingot.load(portable, threads=2, instruction_set=name) for name in ("baseline", "avx2")]
    if "avx512vl" in Path("/proc/cpuinfo").read_text():
        models.append(ingot.load(portable, threads=2, instruction_set="avx512"))
    else:
        models.append(ingot.load(build(source, cpu="avx2x16", **options), threads=2))
    return portable, models


def check_every_set(source, feeds, tolerance=1e-5, **options):
    """Compares each with ONNX Runtime, and returns the portable library."""
    portable, models = on_every_set(source, **options)
    wanted = reference(source, feeds)
    for loaded in models:
        assert_same(loaded.run(feeds), wanted, tolerance)
    return portable
