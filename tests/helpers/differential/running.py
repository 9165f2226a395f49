"""The ways in which a model is compiled and run."""

import ctypes
import dataclasses
import math
import mmap

import graphs
import hosts
import ingot
import numpy as np
from javascript import NODE

_LIBC = ctypes.CDLL(None)


@dataclasses.dataclass(frozen=True)
class Setting:
    cpu: str = "native"
    exact: bool = False
    weights: str | None = None
    precision: str | None = None
    twin: bool = False  # also without optimization
    host: hosts.Host | None = None  # in a C program, and not in this process

    def flags(self):
        valued = {"cpu": self.cpu, "weights": self.weights, "precision": self.precision}
        return [f"--{flag}={text}" for flag, text in valued.items() if text] + ["--exact"] * self.exact


BATCH = 25  # seeds in one model, with one setting
ROTATION = [
    Setting(),
    Setting(exact=True, twin=True),
    Setting(cpu="avx2x16"),
    Setting(cpu="baseline", weights="bf16"),
    Setting(host=hosts.ADDRESS_SANITIZER),
    Setting(cpu="baseline,avx2"),
    Setting(weights="f16"),
    Setting(cpu="portable", host=hosts.ARM64),
    Setting(cpu="baseline", exact=True, twin=True),
    Setting(),
    Setting(twin=True),
    Setting(cpu="avx2x16", weights="int8"),
    Setting(host=hosts.WINDOWS32),
    Setting(host=hosts.ARMV7),
    Setting(host=NODE),
    Setting(cpu="baseline,avx2", precision="int16"),
    Setting(cpu="avx2x16", precision="bf16"),
]


def against_guard_page(shape, dtype, at_end):
    """An array that lies directly before, or after, a page that may not be touched."""
    page, size = mmap.PAGESIZE, math.prod(shape) * dtype.itemsize
    room = -(-size // page) * page
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    for offset in 0, page + room:
        assert _LIBC.mprotect(ctypes.c_void_p(memory.ctypes.data + offset), ctypes.c_size_t(page), 0) == 0
    start = page + (room - size if at_end else 0)
    return memory[start : start + size].view(dtype).reshape(shape)


def guarded(arrays, at_end):
    copies = {name: against_guard_page(array.shape, array.dtype, at_end) for name, array in arrays.items()}
    for name, array in arrays.items():
        copies[name][...] = array
    return copies


def same_bits(a, b):
    """Any NaN counts as any other, but -0 does not count as 0."""
    a, b = (np.where(x != x, x.dtype.type(np.nan), x) if x.dtype.kind == "f" else x for x in (a, b))
    return a.shape == b.shape and a.tobytes() == b.tobytes()


class Unoptimized:
    """Ingot's general kernels, in the form of a peer."""

    def __init__(self, model):
        self.model = graphs.load(model, threads=1, cpu="baseline", optimize=False)

    def run(self, _names, feeds):
        return self.model.run(feeds)


def run_here(library, case, instruction_set):
    """Runs each feed on one thread and on three, the second time into the caller's memory. An output that differs
    between the two is None."""
    alone, shared = (ingot.load(library, threads=count, instruction_set=instruction_set) for count in (1, 3))
    with alone, shared:
        for number, feeds in enumerate(case.feeds):
            inputs = guarded(feeds, number != 1)
            first = dict(zip(case.outputs, alone.run(inputs), strict=True))
            second = {name: against_guard_page(x.shape, x.dtype, number != 1) for name, x in first.items()}
            shared.run(inputs, out=second)
            changed = [name for name in feeds if not same_bits(inputs[name], feeds[name])]
            assert not changed, f"the run changed its input {changed[0]}"
            yield {name: x if same_bits(x, second[name]) else None for name, x in first.items()}


def run_in_host(library, case, host):
    ports = ingot.inspect(library)["models"][0]["outputs"]
    like = [np.empty([0] * len(port["shape"]), port["dtype"]) for port in ports]
    for feeds in case.feeds:
        outputs, _ = host.infer(library, [feeds[port.name] for port in case.model.graph.input], like)
        yield dict(zip(case.outputs, outputs, strict=True))


def run_every_way(case, setting, folder, coverage):
    """For each way's name, the outputs by name for each feed."""
    host = setting.host
    options = {"cpu": setting.cpu, "exact": setting.exact, "weights": setting.weights, "precision": setting.precision}
    options |= {"target": host.target, "sanitize": host.sanitizer} if host else {}
    sources = folder / "sources" if coverage.missing_from_graphs() else None
    file = folder / f"model.{host.extension if host else 'so'}"
    library = ingot.compile(case.model, file, emit_source=sources, **options)
    coverage.add(library, sources)
    if host:
        ways = {host.name: run_in_host(library, case, host)}
    else:
        sets = setting.cpu.split(",")
        coverage.add_methods(case.model, folder, setting.flags())
        ways = {name: run_here(library, case, name if len(sets) > 1 else None) for name in sets}
    if setting.twin:
        plain = ingot.compile(case.model, folder / "twin.so", cpu="baseline", optimize=False)
        ways["unoptimized"] = run_here(plain, case, None)
    return {name: list(results) for name, results in ways.items()}
