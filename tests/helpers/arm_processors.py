"""Emulated Arm processors, with and without each optional instruction for bytes."""

import functools
from dataclasses import replace

from android import preloadable
from hosts import ARM64, ARMV7, new_folder

PLAIN, WITH_DOT, WITH_MATRIX = (
    replace(ARM64, emulator_flags=("-cpu", name)) for name in ("cortex-a53", "neoverse-n1", "max")
)


@functools.cache
def armv7_with_dot():
    """Debian's qemu runs the instruction, but does not tell a 32-bit program so."""
    source = new_folder() / "capabilities.c"
    source.write_text("unsigned long getauxval(unsigned long key) { return key == 16 ? 1 << 24 : 0; }")
    library = preloadable(source.with_suffix(".so"), "armv7a-linux-gnueabihf", source)
    return replace(ARMV7, emulator_flags=("-cpu", "max", "-E", f"LD_PRELOAD={library}"))
