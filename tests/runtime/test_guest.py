"""A library behaves inside someone else's process. The scenarios are in tests/programs/guest.c."""

import shutil

import graphs
import pytest
from android import ANDROID_ARM64, ANDROID_X64
from hosts import ARM64, ARMV7, LINUX, MUSL, WINDOWS, WINDOWS32, product_library

SCENARIOS = {
    "rounds_leave_nothing": (
        LINUX,
        WINDOWS,
        WINDOWS32,
    ),  # musl never unloads, and qemu has threads and memory of its own
    "unload_with_live_instance": (LINUX, WINDOWS, ARM64, ANDROID_ARM64, WINDOWS32, ARMV7),
    "exit_with_live_instance": (LINUX, WINDOWS, ARM64, MUSL),
    "affinity_sets_the_default": (LINUX, WINDOWS, ARM64, MUSL, ANDROID_ARM64, WINDOWS32, ARMV7),
    "idle_costs_nothing": (LINUX, WINDOWS, MUSL, WINDOWS32, ARMV7),
    "float_state_is_kept_apart": (LINUX, WINDOWS, ARM64, WINDOWS32, ARMV7),
    "denormals_may_be_zero": (LINUX, WINDOWS, ARM64),
    "outputs_have_strides": (LINUX,),
    "sizes_do_not_wrap": (WINDOWS32, ARMV7),
    "vector_registers_are_saved": (WINDOWS, ARM64),
    "host_parallel_for_is_used": (LINUX, WINDOWS),
    "host_allocator_is_used_and_may_fail": (LINUX, WINDOWS, ARM64, WINDOWS32, ARMV7),
    "a_warm_run_allocates_nothing": (LINUX,),
    "child_of_a_fork_carries_on": (LINUX, MUSL),
    "workers_take_no_signal": (LINUX, MUSL, ANDROID_X64),
    "lack_of_threads_is_an_error": (LINUX, MUSL),
}


@pytest.mark.parametrize(
    ("scenario", "host"),
    [pytest.param(name, host, id=f"{name}-{host.name}") for name, hosts in SCENARIOS.items() for host in hosts],
)
def test_scenario(scenario, host):
    host.run(host.program("guest"), scenario, product_library(host.target, host.extension))


@pytest.mark.parametrize("host", [LINUX, WINDOWS], ids=lambda host: host.name)
def test_two_libraries_of_one_name_coexist_after_renaming(host, tmp_path):
    renamed = [tmp_path / f"renamed{scale}.{host.extension}" for scale in (1, 2)]
    shutil.copy(product_library(host.target, host.extension), renamed[0])
    shutil.copy(product_library(host.target, host.extension, 2), renamed[1])
    host.run(host.program("guest"), "two_libraries_coexist", *renamed)


@pytest.mark.parametrize(
    ("membership", "files", "threads"),
    [
        ("", {}, 64),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "1000 100000"}, 1),
        ("0::/", {"cpu.max": "9900000 100000"}, 64),
        ("0::/pod/box", {"pod/box/cpu.max": "800000 100000", "pod/cpu.max": "400000 100000"}, 4),
        ("0::/pod/box", {"pod/box/cpu.max": "200000 100000", "other/cpu.max": "100000 100000"}, 2),
        (
            "3:cpuset:/a\n2:cpu,cpuacct:/docker/1",
            {"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "50000"},
            6,
        ),
        ("2:cpuacct,cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_default_threads_respect_a_cgroup_quota(membership, files, threads, tmp_path):
    contents = {"proc/self/cgroup": membership} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in contents.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    done = LINUX.run(LINUX.program("guest"), "print_default_threads", product_library("linux-x64", "so"), tmp_path)
    assert int(done.stdout) == threads


def test_a_long_model_runs_on_a_small_stack():
    nodes = [
        graphs.node("Softmax" if step % 2 else "Transpose", [f"x{step}"], [f"x{step + 1}"]) for step in range(1500)
    ]
    source = graphs.model(nodes, [graphs.value("x0", ["a", "b"])], "x1500")
    feed = graphs.random(3, 5)
    wanted = graphs.reference(source, {"x0": feed})
    graphs.assert_same(LINUX.infer(graphs.build(source), [feed], wanted)[0], wanted)
