"""A unit of generated code may include any of the kernels' headers together."""

from pathlib import Path

import windows

ROOT = Path(__file__).parents[2]


def test_no_two_headers_claim_one_name(tmp_path):
    unit = tmp_path / "all.cpp"
    unit.write_text("".join(f'#include "{header}"\n' for header in sorted(ROOT.glob("kernels/*.h"))))
    flags = ("-std=c++20", "-ffreestanding", "-nostdinc", f"-I{ROOT}", f"-I{ROOT}/runtime/freestanding")
    windows.run(windows.ZIG, "clang", *flags, "-DINGOT_ISA=baseline", "-fsyntax-only", unit)
