"""What `create` makes of an Arm chip: how many threads it starts, and which instructions it uses."""

import functools
import os

import pytest
from arm_processors import PLAIN, WITH_DOT, WITH_MATRIX, armv7_with_dot
from hosts import ARM64, ARMV7, LINUX, PROGRAMS, ROOT, new_folder, product_library

CAPACITY, CLOCK = "cpu_capacity", "cpufreq/cpuinfo_max_freq"
ONE_THREE_FOUR = [380] * 4 + [870] * 3 + [1024]

# The speeds as the kernel gives them, the affinity mask, and the threads.
LAYOUTS = {
    "4 + 4": ({CAPACITY: [414] * 4 + [1024] * 4}, 0xFF, 4),
    "1 + 3 + 4": ({CAPACITY: ONE_THREE_FOUR}, 0xFF, 4),
    "2 + 2 + 4, with slow middle cores": ({CAPACITY: [160] * 4 + [498] * 2 + [1024] * 2}, 0xFF, 4),
    "2 + 6": ({CAPACITY: [400] * 6 + [1024] * 2}, 0xFF, 2),
    "1 + 7": ({CAPACITY: [400] * 7 + [1024]}, 0xFF, 8),
    "little cores that differ a little": ({CAPACITY: [300, 300, 320, 320, 1024, 1024]}, 0x3F, 2),
    "large cores at two clocks": ({CAPACITY: [760] * 6 + [1024] * 2, CLOCK: [3530000] * 6 + [4320000] * 2}, 0xFF, 8),
    "all equal": ({CAPACITY: [1024] * 64}, 2**64 - 1, 64),
    "only clocks": ({CLOCK: [1900800] * 4 + [2457600] * 4}, 0xFF, 4),
    "clocks that differ a little": ({CLOCK: [3300000] * 4 + [3400000] * 4}, 0xFF, 8),
    "a file is missing": ({CAPACITY: ONE_THREE_FOUR[:-1]}, 0xFF, 8),
    "no files": ({}, 0xFF, 8),
    "kept to little cores": ({CAPACITY: ONE_THREE_FOUR}, 0x0F, 4),
    "kept from one large core": ({CAPACITY: ONE_THREE_FOUR}, 0x77, 3),
}


def default_threads(host, folder, speeds, mask):
    for file, values in speeds.items():
        for core, speed in enumerate(values):
            path = folder / f"sys/devices/system/cpu/cpu{core}" / file
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{speed}\n")
    arguments = ("print_default_threads", product_library(host.target, "so"), folder)
    return int(host.run(host.program("guest"), *arguments, env=os.environ | {"PRETENDED_MASK": hex(mask)}).stdout)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_little_cores_get_no_thread(layout, tmp_path):
    speeds, mask, threads = LAYOUTS[layout]
    assert default_threads(ARM64, tmp_path, speeds, mask) == threads


@pytest.mark.parametrize(("host", "threads"), [(ARMV7, 4), (LINUX, 8)], ids=["armv7", "x64"])
def test_only_arm_has_little_cores(host, threads, tmp_path):
    assert default_threads(host, tmp_path, {CAPACITY: ONE_THREE_FOUR}, 0xFF) == threads


def instructions(host, instruction_set="baseline"):
    """Whether the dot product is used, and whether the matrix instruction is."""
    library = product_library(host.target, "so")
    return host.run(host.program("guest"), "print_instructions", library, instruction_set).stdout


def test_instructions_are_used_where_the_processor_has_them():
    """A wrong known answer turns one off, and the tests of the kernels would pass without it."""
    assert [instructions(host) for host in (PLAIN, WITH_DOT, WITH_MATRIX)] == ["no no", "yes no", "yes yes"]
    assert [instructions(host) for host in (ARMV7, armv7_with_dot())] == ["no no", "yes no"]


def test_instructions_may_be_forbidden():
    assert instructions(WITH_MATRIX, "baseline-notile") == "yes no"
    assert instructions(WITH_MATRIX, "baseline-nodot") == "no no"


@functools.cache
def apple_program():
    flags = ("-I" + str(ROOT), f"-I{ROOT / 'runtime/freestanding'}")
    return ARM64.build(new_folder() / "apple", PROGRAMS / "as_on_apple_silicon.cpp", *flags)


def levels(*names_and_counts):
    settings = {"hw.activecpu": sum(count for _, count in names_and_counts)}
    for number, (name, count) in enumerate(names_and_counts):
        settings |= {f"hw.perflevel{number}.name": name, f"hw.perflevel{number}.logicalcpu": count}
    return settings


DOT = {"hw.optional.arm.FEAT_DotProd": 1}


@pytest.mark.parametrize(
    ("settings", "threads", "features"),
    [
        ({"hw.activecpu": 6}, 6, 0),
        (levels(("Performance", 2), ("Efficiency", 4)) | DOT | {"hw.optional.arm.FEAT_I8MM": 0}, 2, 4),
        (levels(("Super", 6), ("Performance", 12)) | DOT | {"hw.optional.arm.FEAT_I8MM": 1}, 18, 4 + 64),
        (levels(("Super", 2), ("Performance", 4), ("Efficiency", 6)) | {"hw.optional.arm.FEAT_BF16": 1}, 6, 8),
    ],
)
def test_apples_systems_are_asked(settings, threads, features):
    words = [str(word) for setting in settings.items() for word in setting]
    assert ARM64.run(apple_program(), *words).stdout == f"{threads} {features}"
