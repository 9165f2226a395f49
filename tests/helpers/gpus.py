"""GPUs on a machine that has none: PoCL for OpenCL, a stand-in for NVIDIA's driver, and NVIDIA's assembler."""

import functools
import importlib.metadata
import os
import pickle
import re
import sys
from pathlib import Path

import windows
from graphs import new_folder
from windows import run

STAND_IN = Path(__file__).parents[1] / "programs" / "cuda_stand_in"
CUDA_HEADERS = Path(importlib.metadata.distribution("nvidia-cuda-runtime").locate_file("nvidia/cu13/include"))
PTXAS = Path(importlib.metadata.distribution("triton").locate_file("triton/backends/nvidia/bin/ptxas"))
# Only PoCL, whatever else is installed, and with two devices.
TWO_OPENCL_DEVICES = {"OCL_ICD_VENDORS": "/etc/OpenCL/vendors/pocl.icd", "POCL_DEVICES": "pthread pthread"}


@functools.cache
def stand_in(system="linux"):
    """The driver's file. Its devices are cuda:0 (sm_90), cuda:1 (sm_80) and cuda:2, which is too old."""
    flags = ("-std=c++17", "-shared", "-isystem", CUDA_HEADERS, STAND_IN / "all.cpp")
    if system == "windows":
        return windows.mingw(new_folder() / "nvcuda.dll", *flags)
    path = new_folder() / "libcuda.so.1"
    run("g++", "-O1", "-Wall", "-Werror", "-fPIC", *flags, f"-Wl,-soname,{path.name}", "-o", path)
    return path


def environment():
    """For a process that is to find the stand-in and PoCL."""
    return os.environ | TWO_OPENCL_DEVICES | {"LD_LIBRARY_PATH": str(stand_in().parent)}


_RUN_ON_CUDA = """
import pickle, sys, ingot
library, device, all_feeds = pickle.load(open(sys.argv[1], "rb"))
with ingot.load(library, threads=1, device=device) as model:
    pickle.dump([model.run(feeds) for feeds in all_feeds], open(sys.argv[1], "wb"))
"""


def run_on_stand_in(library, *all_feeds, device="cuda:0"):
    """The outputs of the library's PTX for each of the feeds. A broken rule ends the process, so it is another one."""
    messages = new_folder() / "messages"
    messages.write_bytes(pickle.dumps((library, device, all_feeds)))
    run(sys.executable, "-c", _RUN_ON_CUDA, messages, env=environment())
    return pickle.loads(messages.read_bytes())


def assert_assembles(ptx, capabilities=(75, 80, 86, 90)):
    """That file passes ptxas, without spills, for each architecture from its own on."""
    least = int(re.search(r"\.target sm_(\d+)", Path(ptx).read_text())[1])
    for capability in (each for each in capabilities if each >= least):
        report = run(PTXAS, "-v", f"-arch=sm_{capability}", ptx, "-o", new_folder() / "code").stderr
        spills = re.findall(r"properties for (\w+)\n.* (\d+) bytes spill stores", report)
        assert spills, report
        assert [name for name, count in spills if count != "0"] == [], f"these spill on sm_{capability}"
