"""Choosing and driving a device: from C on both drivers, from Python and from the command line."""

import functools
import json
import os
import re
import sys

import gpus
import ingot
import numpy as np
import onnx
import pytest
import windows
from commands import command, digits_library, refusal, report
from graphs import model, new_folder, node, value, whole
from hosts import ADDRESS_SANITIZER, LINUX, PROGRAMS, ROOT, WINDOWS, matrix
from windows import run


@functools.cache
def sources():
    """The two models of gpu_host.h."""
    folder = new_folder()
    nodes = [node("MatMul", "x w", "product"), node("Gather", "product rows", "y")]
    inputs = [value("x", [4, 64]), value("rows", [4], np.int64)]
    onnx.save(model(nodes, inputs, "y", {"w": matrix()}), folder / "fixed.onnx")
    nodes = [node("MatMul", "x w", "row"), node("Concat", "past row", "all", axis=0), node("Shape", "all", "shape")]
    inputs = [value("past", ["n", 64]), value("x", [1, 64])]
    onnx.save(model(nodes, inputs, "all shape", {"w": matrix()}), folder / "growing.onnx")
    return folder / "fixed.onnx", folder / "growing.onnx"


@functools.cache
def libraries(extension="so"):
    """The models', and the vision library."""
    folder = new_folder()
    paths = folder / f"models.{extension}", folder / f"vision.{extension}"
    flags = ("--cpu=baseline", "--device=cuda,opencl" if extension == "so" else "--device=cuda")
    command("compile", *sources(), "-o", paths[0], *flags)
    command("vision", "-o", paths[1], *flags, "--emit-source", folder / "source")
    return paths


def test_a_host_in_c_on_opencl():
    program = LINUX.build(new_folder() / "host", PROGRAMS / "opencl_host.c", "-l:libOpenCL.so.1")
    run(program, *libraries(), env=os.environ | gpus.TWO_OPENCL_DEVICES)


def test_a_host_in_c_on_cuda_under_the_sanitizer(tmp_path):
    command("compile", *sources(), "-o", tmp_path / "m.so", "--cpu=baseline", "--device=cuda", "--sanitize=address")
    needs = (f"-I{gpus.CUDA_HEADERS}", gpus.stand_in())
    program = ADDRESS_SANITIZER.build(tmp_path / "host", PROGRAMS / "cuda_host.c", *needs)
    run(program, tmp_path / "m.so", libraries()[1], env=gpus.environment())


def test_a_host_in_c_on_cuda_on_windows():
    driver = gpus.stand_in("windows")
    program = WINDOWS.build(driver.parent / "host", PROGRAMS / "cuda_host.c", f"-I{gpus.CUDA_HEADERS}", driver)
    WINDOWS.run(program, *libraries("dll"))


def test_a_host_in_cpp():
    program, includes = new_folder() / "host", (f"-I{ROOT / 'include'}", f"-I{gpus.CUDA_HEADERS}")
    run(
        "g++", "-std=c++17", "-Wall", "-Werror", *includes, PROGRAMS / "gpu_wrapper.cpp", gpus.stand_in(), "-o", program
    )
    assert run(program, libraries()[0], env=gpus.environment()).stdout == "Stand-in Small 128 -2"


WITHOUT_A_DRIVER = """
#include <stdio.h>
#include "digits.h"
#include "models.h"
#include "ingot_vision.h"

int main(void) {
    static float x[FIXED_X_COUNT] = {1}, y[FIXED_Y_COUNT];
    const int64_t rows[FIXED_ROWS_COUNT] = {0};
    ingot_options options = {1, "cuda:0", NULL, 0};
    ingot_instance* instance;
    ingot_error error;
    ingot_device_info devices[2];
    printf("%d ", (int)fixed_create(&options, &instance, &error));
    puts(error.message);
    options.device = "auto";
    if (fixed_create(&options, &instance, NULL) || fixed_infer(instance, x, rows, y, NULL)) {
        return 1;
    }
    printf("%s %g %d", fixed_query(instance, "device"), y[0], (int)growing_devices(devices, 2));
    return ingot_vision_devices(devices, 2) != 1 || ingot_vision_set_stream(NULL, NULL, NULL) == 0;
}
"""


def test_without_a_driver_a_dll_loads_and_runs_on_the_cpu():
    folder = libraries("dll")[0].parent
    (folder / "main.c").write_text(WITHOUT_A_DRIVER)
    imports = (folder / "models.lib", folder / "vision.lib")
    flags = ("-std=c99", "-pedantic", f"-I{digits_library('digits.so').parent}")
    output = windows.wine(windows.mingw(folder / "main.exe", *flags, folder / "main.c", *imports)).stdout
    assert output.splitlines() == [
        "4 there is no device 'cuda:0': NVIDIA's driver (nvcuda.dll) is not installed. The devices are: cpu",
        "cpu -2 1",
    ]


def test_the_drivers_are_declared_as_their_headers_have_them(tmp_path):
    lines = ['#include "tests/programs/driver_declarations.h"']
    for driver in "cuda", "opencl":
        text = (ROOT / "runtime" / "gpu" / f"{driver}_api.h").read_text()
        constants = re.findall(r"^constexpr \w+ (\w+) = .*// (\w+)$", text, re.MULTILINE)
        assert len(constants) == text.count("constexpr") > 10
        lines += [f"static_assert(ingot::gpu::{driver}::{ours} == +{theirs});" for ours, theirs in constants]
    (tmp_path / "check.cpp").write_text("\n".join(lines))
    flags = ("-std=c++20", "-fsyntax-only", f"-I{ROOT}", "-isystem", gpus.CUDA_HEADERS, tmp_path / "check.cpp")
    run("g++", *flags)
    run(f"{windows.MINGW}-g++-posix", "-idirafter/usr/include", *flags)


def test_only_a_library_with_gpu_code_can_open_a_driver_and_none_reads_the_environment():
    def imports(library):
        return set(run("nm", "-Du", "--format=just-symbols", library).stdout.split())

    assert imports(libraries()[0]) - imports(digits_library("digits.so")) == {"dlsym"}
    assert not any("env" in name for name in imports(libraries()[0]))
    assert b"libcuda" not in digits_library("digits.so").read_bytes()
    assert "INIT_ARRAY" not in run("readelf", "-d", *libraries()).stdout


def test_the_vision_kernels_assemble():
    gpus.assert_assembles(libraries()[1].parent / "source" / "gpu-kernels.ptx")


def test_the_command_line_lists_devices():
    found = report("devices", env=gpus.environment())["devices"]
    assert [each["device"] for each in found] == ["cpu", "cuda:0", "cuda:1", "cuda:2", "opencl:0", "opencl:1"]
    assert (found[2]["name"], found[2]["memory_bytes"], found[2]["problem"]) == ("Stand-in Small", 2 << 30, None)
    assert "too old" in found[3]["problem"]
    assert found[5]["kind"] == "processor"
    assert found[5]["memory_bytes"] > 0
    without = report("devices", env=os.environ | {"OCL_ICD_VENDORS": str(new_folder())})
    assert without["absent"]["opencl"] == "no OpenCL driver offers a device"
    assert ingot.devices()[0]["device"] == "cpu"


@pytest.mark.parametrize(("device", "taken"), [("cuda:1", "cuda:1"), ("opencl:1", "opencl:1"), ("auto", "cuda:0")])
def test_the_command_line_compiles_a_model_for_the_device(device, taken):
    flags = ("--device", device, "--runs=1", "--profile", "--cpu=baseline")
    measured = report("bench", sources()[0], *flags, env=gpus.environment())
    assert measured["device"] == taken
    layers = ingot.inspect(libraries()[0])["models"][0]["gpu"]["layers"]
    wanted = [(index, layer["result"]) for index, layer in enumerate(layers) if layer["place"] == "device"]
    assert sorted((layer["layer"], layer["result"]) for layer in measured["layers"]) == wanted != []


def test_the_command_line_names_the_devices_when_one_is_missing():
    message = refusal("bench", libraries()[0], "--model=fixed", "--device=cuda:7", env=gpus.environment())
    assert "no device 'cuda:7'. The devices are: cpu, cuda:0 (Stand-in Large" in message
    assert "opencl:1" in message


FROM_PYTHON = """
import ctypes, json, sys
import ingot, numpy as np

cuda, context, stream = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 1), cuda.cuCtxPushCurrent_v2(context)
cuda.cuStreamCreate(ctypes.byref(stream), 1)

class OnDevice:
    def __init__(self, rows, **more):
        address = ctypes.c_uint64()
        cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(rows * 256))
        self.__cuda_array_interface__ = {"shape": (rows, 64), "typestr": "<f4", "data": (address.value, False), **more}

model = ingot.load(sys.argv[1], device="cuda:1", model="growing")
x = np.load(sys.argv[2])
first, second = OnDevice(1), OnDevice(2, stream=stream.value)
assert model.run({"past": x[:0], "x": x}, out={"all": first}, stream=stream.value)[0] is first
model.run({"past": first, "x": 2 * x}, out={"all": second})
result = model.run({"past": second, "x": 3 * x})[0]
errors = []
for flaw in {"typestr": "<i4"}, {"strides": (4, 8)}, {"data": (4096, False)}, {"stream": 1}:
    try:
        model.run({"past": OnDevice(1, **flaw), "x": x}, out={"all": second})
    except ingot.Error as error:
        errors.append(str(error))
print(json.dumps([model.device, model.device_name, result.tolist(), errors]))
"""


def test_python_takes_arrays_that_are_on_the_device(tmp_path):
    np.save(tmp_path / "x.npy", x := whole(1, 64))
    done = run(sys.executable, "-c", FROM_PYTHON, libraries()[0], tmp_path / "x.npy", env=gpus.environment())
    device, name, result, errors = json.loads(done.stdout)
    assert (device, name) == ("cuda:1", "Stand-in Small")
    np.testing.assert_array_equal(result, [[1], [2], [3]] * (x @ matrix()))
    wanted = ("must be float32, not int32", "must be contiguous", "does not lie in memory", "different streams")
    assert all(words in error for words, error in zip(wanted, errors, strict=True))
    with pytest.raises(ingot.Error, match="stream= is for a model that is loaded on a CUDA device"):
        ingot.load(libraries()[0], model="growing").run({"past": x, "x": x}, stream=0)
