"""What the freestanding code promises to compile as."""

import pytest
from hosts import ROOT
from windows import ZIG, run

FLAGS = ("-std=c++20", "-ffreestanding", "-nostdinc", f"-I{ROOT}", f"-I{ROOT}/runtime/freestanding", "-Wall", "-Werror")


def check_together(folder, paths, *flags):
    unit = folder / "all.cpp"
    unit.write_text("".join(f'#include "{path}"\n' for path in paths))
    run(ZIG, "clang", *FLAGS, *flags, "-DINGOT_ISA=baseline", "-fsyntax-only", unit)


def for_the_cpu(pattern):
    paths = sorted(path for path in ROOT.glob(pattern) if path.parent.name != "gpu")
    assert paths
    return paths


@pytest.mark.parametrize("triple", ["x86_64-linux-gnu", "i686-linux-gnu", "wasm32"])
def test_any_headers_may_be_included_together(tmp_path, triple):
    check_together(tmp_path, for_the_cpu("kernels/*/*.h"), f"--target={triple}")


@pytest.mark.parametrize("flags", ["--target=i686-linux-gnu -mavx2 -DINGOT_LANES=8", "--target=wasm32"])
def test_nothing_assumes_64_bits_or_16_registers(tmp_path, flags):
    for source in (
        for_the_cpu("kernels/*/*.cpp") + for_the_cpu("runtime/core/*.cpp") + for_the_cpu("runtime/*_language.cpp")
    ):
        check_together(tmp_path, [source], *flags.split())
