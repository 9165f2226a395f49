"""Check and time Ingot's GPU code on this machine. It needs NumPy, a graphics driver, and cases.zip beside it."""

from __future__ import annotations

import argparse
import ctypes
import json
import shutil
import statistics
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import POINTER, Structure, byref, c_char, c_char_p, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

CPU, CUDA = 1, 2
DTYPES = {"float32": (2, 32, 1, 0), "int32": (0, 32, 1, 0), "int64": (0, 64, 1, 0)}


class Tensor(Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("dtype", ctypes.c_uint8 * 4),
        ("shape", POINTER(c_int64)),
        ("strides", c_void_p),
        ("byte_offset", c_uint64),
    )


class Options(Structure):
    _fields_ = (("threads", c_int32), ("device", c_char_p), ("settings", c_void_p), ("setting_count", c_size_t))


class Setting(Structure):
    _fields_ = (("key", c_char_p), ("value", POINTER(c_void_p)))


class Status(Structure):
    _fields_ = (("code", c_int32), ("message", c_char * 508))


class DeviceInfo(Structure):
    _fields_ = (
        ("id", c_char * 16),
        ("name", c_char * 128),
        ("problem", c_char * 128),
        ("device", c_int32 * 2),
        ("memory_bytes", c_uint64),
        ("kind", c_int64),
    )


class CheckError(Exception):
    pass


def devices_of(library: ctypes.CDLL) -> dict[str, DeviceInfo]:
    found = (DeviceInfo * 64)()
    return {each.id.decode(): each for each in found[: library.ingot_devices(found, c_size_t(len(found)))]}


def tensor(array: np.ndarray, address: int | None = None, device: tuple[int, int] = (CPU, 0)) -> Any:
    shape = (c_int64 * array.ndim)(*array.shape)
    return ctypes.pointer(Tensor(address or array.ctypes.data, device, array.ndim, DTYPES[array.dtype.name], shape))


@contextmanager
def instance_of(library: ctypes.CDLL, prefix: str, device: str, stream: c_void_p | None = None) -> Iterator[Any]:
    """Gives `call(function, *arguments)`."""
    instance, status = c_void_p(), Status()

    def check(code: int) -> None:
        if code:
            raise CheckError(status.message.decode(errors="replace"))

    setting = Setting(b"stream", ctypes.pointer(stream or c_void_p()))
    options = Options(0, device.encode(), ctypes.addressof(setting), stream is not None)
    check(getattr(library, f"{prefix}_create")(byref(options), byref(instance), byref(status)))
    try:
        yield lambda name, *arguments: check(getattr(library, f"{prefix}_{name}")(instance, *arguments, byref(status)))
    finally:
        getattr(library, f"{prefix}_destroy")(instance)


class Cuda:
    """What a host does that uses CUDA itself. Its context is current only during its own calls."""

    def __init__(self, number: int) -> None:
        self._driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        self.place, self._context, self.stream = (CUDA, number), c_void_p(), c_void_p()
        device = c_int32()
        self._driver.cuDeviceGet(byref(device), number)
        self._driver.cuDevicePrimaryCtxRetain(byref(self._context), device)
        self.call("cuStreamCreate", byref(self.stream), 1)

    def call(self, name: str, *arguments: object) -> None:
        current = c_void_p()
        self._driver.cuCtxGetCurrent(byref(current))
        if current.value:
            raise CheckError("the library has left its context current")
        self._driver.cuCtxPushCurrent_v2(self._context)
        result = getattr(self._driver, name)(*arguments)
        self._driver.cuCtxPopCurrent_v2(byref(current))
        if result:
            raise CheckError(f"{name} gives CUDA error {result}")

    def wait(self) -> None:
        self.call("cuStreamSynchronize", self.stream)

    @contextmanager
    def copy_of(self, array: np.ndarray) -> Iterator[Any]:
        """Gives a tensor on the device, whose content comes back to `array` at the end."""
        address, pinned, size = c_uint64(), c_void_p(), c_size_t(array.nbytes)
        self.call("cuMemAlloc_v2", byref(address), size)
        self.call("cuMemAllocHost_v2", byref(pinned), size)
        ctypes.memmove(pinned, array.ctypes.data, array.nbytes)
        self.call("cuMemcpyHtoDAsync_v2", address, pinned, size, self.stream)
        yield tensor(array, address.value, self.place)
        self.call("cuMemcpyDtoHAsync_v2", pinned, address, size, self.stream)
        self.wait()
        ctypes.memmove(array.ctypes.data, pinned, array.nbytes)
        self.call("cuMemFree_v2", address)
        self.call("cuMemFreeHost", pinned)


def error_of(got: np.ndarray, wanted: np.ndarray, tolerance: float) -> float:
    """As a share of the largest value."""
    error = float(np.abs(got - wanted).max() / np.abs(wanted).max())
    if not error <= tolerance:
        raise CheckError(f"wrong by {error:.1e} of the largest value, where {tolerance:.0e} is allowed")
    return error


def milliseconds(work: Callable[[], None], seconds: float) -> float:
    """The median, of at least one."""
    times: list[float] = []
    end = time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def check_model(path: Path, data: Path, tolerance: float, device: str, cuda: Cuda | None, seconds: float) -> str:
    library, one = ctypes.CDLL(str(path)), c_size_t(1)
    about = devices_of(library).get(device)
    if about is None or about.problem:
        return f"left out: {about.problem.decode() if about else 'it is only for CUDA'}"
    with np.load(data) as arrays:
        given, wanted = arrays["input"], arrays["answer"]
    got = np.zeros_like(wanted)
    start = time.perf_counter()
    with instance_of(library, path.stem, device, cuda.stream if cuda else None) as call:
        report = f"create {time.perf_counter() - start:5.2f} s"
        # Another input first, so that a graph which merely repeated its first run would be wrong.
        zeros = np.zeros_like(given)
        call("run", tensor(zeros), one, tensor(got), one)
        arguments = (tensor(given), one, tensor(got), one)
        report += f", {milliseconds(lambda: call('run', *arguments), seconds):7.3f} ms from host memory"
        error = error_of(got, wanted, tolerance)
        if cuda is not None:
            again = np.zeros_like(wanted)
            with cuda.copy_of(given) as source, cuda.copy_of(again) as target:
                runs = 20 if seconds > 0 else 1

                def run_in_stream() -> None:
                    for _ in range(runs):
                        call("run", source, one, target, one)
                    cuda.wait()

                report += f", {milliseconds(run_in_stream, seconds) / runs:7.3f} ms in a stream"
            error_of(again, got, 0)
    return f"ok, error {error:.0e}, {report}"


def vision_results(library: ctypes.CDLL, device: str) -> list[np.ndarray]:
    random, scale = np.random.default_rng(0), ctypes.c_double(0.5)
    corners = random.random((300, 2), np.float32) * 40 - 4
    boxes = np.hstack([corners, corners + random.random((300, 2), np.float32) * 20])
    regions = np.insert(boxes[:9], 0, np.arange(9) % 2, axis=1)
    images, scores = random.standard_normal((2, 20, 17, 19), np.float32), random.random(300, np.float32)
    kept, count, argmax = np.zeros(300, np.int64), c_int64(), np.zeros((9, 20, 2, 2), np.int32)
    with instance_of(library, "ingot_vision", device) as call:
        call("nms", tensor(boxes), tensor(scores), ctypes.c_double(0.4), tensor(kept), byref(count))
        results: list[np.ndarray] = [kept[: count.value]]
        poolings = {
            "roi_align": (scale, 0, 1),
            "roi_pool": (scale,),
            "ps_roi_align": (scale, 2),
            "ps_roi_pool": (scale,),
        }
        for name, settings in poolings.items():
            pooled, gradient = np.zeros((9, 5 if name[:2] == "ps" else 20, 2, 2), np.float32), np.zeros_like(images)
            winners = [tensor(argmax)] if name == "roi_pool" else []
            call(name, tensor(images), tensor(regions), *settings, tensor(pooled), *winners)
            call(f"{name}_backward", tensor(pooled), tensor(regions), *(winners or settings), tensor(gradient))
            results += [pooled, gradient]
    return results


def check_vision(library: ctypes.CDLL, device: str) -> str:
    got, wanted = vision_results(library, device), vision_results(library, "cpu")
    if not np.array_equal(got[0], wanted[0]):
        raise CheckError("nms keeps other boxes than on the CPU")
    return f"ok, error {max(error_of(ours, wanted[index], 1e-5) for index, ours in enumerate(got)):.0e}"


def passes(name: str, check: Callable[..., str], *arguments: object) -> bool:
    print(f"  {name:22}", end="", flush=True)
    try:
        print(check(*arguments))
    except CheckError as error:
        print(f"FAILED: {error}")
        return False
    return True


def check_all(folder: Path, chosen: list[str], seconds: float) -> bool:
    contents = json.loads((folder / "contents.json").read_text())
    if contents["version"] != 1:
        raise SystemExit("cases.zip is of another version than this script; copy both from one `make gpu-check`")
    try:
        vision = ctypes.CDLL(str(folder / contents["vision"]))
    except OSError as error:
        raise SystemExit(
            f"these cases are for {contents['target']}; pack them with TARGET= for here: {error}"
        ) from None
    found = devices_of(vision)
    chosen = chosen or [name for name, about in found.items() if about.kind != 0 and not about.problem]
    for device in chosen or ["cuda:0"]:
        try:
            with instance_of(vision, "ingot_vision", device):
                if device not in found:
                    raise CheckError(f"give one of {', '.join(found)}, not {device!r}")
        except CheckError as error:
            raise SystemExit(str(error)) from None
    outcomes = []
    for device in chosen:
        about = found[device]
        print(f"{device}: {about.name.decode()}, {about.memory_bytes >> 20} MiB")
        cuda = Cuda(about.device[1]) if about.device[0] == CUDA else None
        outcomes.append(passes("vision", check_vision, vision, device))
        for case in contents["cases"]:
            path, data = folder / case["library"], folder / case["data"]
            outcomes.append(passes(path.stem, check_model, path, data, case["tolerance"], device, cuda, seconds))
    print("No check has failed." if all(outcomes) else f"{outcomes.count(False)} checks have FAILED.")
    return all(outcomes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("devices", nargs="*", help="such as cuda:1 or opencl:0; default: every GPU")
    parser.add_argument("--seconds", type=float, default=1, help="to spend on each timing")
    arguments = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="ingot-gpu-check-"))
    try:
        with zipfile.ZipFile(Path(__file__).with_name("cases.zip")) as archive:
            archive.extractall(folder)
        return 0 if check_all(folder, arguments.devices, arguments.seconds) else 1
    finally:
        shutil.rmtree(folder, ignore_errors=True)  # Windows keeps a library that is loaded


if __name__ == "__main__":
    sys.exit(main())
