"""Ending a run early, inside a Loop and between layers, from C, C++ and Python."""

import functools
import signal
import subprocess
import sys
import threading
import time

import gpus
import ingot
import pytest
from graphs import load, new_folder, node
from hosts import LINUX, PROGRAMS, ROOT, WINDOWS
from sample_models import FOR_EVER, counting, counting_feeds
from windows import run


@functools.cache
def library(file_name="counting.so", **options):
    return ingot.compile(counting(), new_folder() / file_name, cpu="native", **options)


def soon():
    event = threading.Event()
    threading.Timer(0.05, event.set).start()
    return event


@pytest.mark.parametrize("host", [LINUX, WINDOWS], ids=lambda host: host.name)
def test_from_c(host):
    host.run(host.program("cancel"), library(f"counting.{host.extension}"))


@pytest.mark.parametrize("device", ["cuda:0", "opencl:0"])
def test_from_c_on_a_device(device):
    LINUX.run(LINUX.program("cancel"), library(device="cuda,opencl"), device, env=gpus.environment())


def test_from_cpp(tmp_path):
    flags = ("-std=c++17", "-Wall", "-Werror", "-pthread", f"-I{ROOT / 'include'}")
    run("g++", *flags, PROGRAMS / "cancel_wrapper.cpp", "-o", tmp_path / "program")
    assert run(tmp_path / "program", library()).stdout == "cancelled 4 cancelled 5 "


def test_an_event_cancels_a_run_in_python():
    loaded, event = ingot.load(library()), soon()
    for count in FOR_EVER, 0:  # the second time it is set before the run begins
        with pytest.raises(ingot.Error, match="cancelled"):
            loaded.run(counting_feeds(count), cancel=event)
        assert (loaded.run(counting_feeds(2))[0] == 2).all()
    assert (loaded.run(counting_feeds(3), cancel=threading.Event())[0] == 3).all()
    with pytest.raises(ingot.Error, match=r"threading\.Event"):
        loaded.run(counting_feeds(1), cancel=True)


def test_a_loop_whose_body_does_nothing_can_be_cancelled():
    with pytest.raises(ingot.Error, match="cancelled"):
        load(counting(node("Identity", "old", "new"))).run(counting_feeds(FOR_EVER), cancel=soon())


INTERRUPTED = """
import signal, sys, ingot, numpy
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGUSR1, lambda *_: print("handled", flush=True))
signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
loaded = ingot.load(sys.argv[1], threads=2)
run = lambda count: loaded.run({"count": numpy.array(count), "x": numpy.zeros((1, 64), "f")})[0].max()
for _ in range(3):
    try:
        print("running", flush=True)
        run(10**12)
    except KeyboardInterrupt:
        print(run(4), flush=True)
"""


def test_signals_are_handled_during_a_run_and_end_it_only_if_their_handlers_raise():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([sys.executable, "-c", INTERRUPTED, library()], **pipes) as child:
        watchdog = threading.Timer(120, child.kill)
        watchdog.start()

        def answer_to(number, lines):
            time.sleep(0.3)
            child.send_signal(number)
            return [child.stdout.readline().strip() for _ in range(lines)]

        assert child.stdout.readline() == "running\n"
        answers = [answer_to(signal.SIGUSR1, 1), answer_to(signal.SIGINT, 2), answer_to(signal.SIGINT, 2)]
        answers.append(answer_to(signal.SIGTERM, 1))
    watchdog.cancel()
    assert answers == [["handled"], ["4.0", "running"], ["4.0", "running"], [""]]
    assert child.returncode == 7


def test_a_library_of_the_first_release_says_that_it_cannot():
    loaded = ingot.load(ROOT / "tests/releases/0.1.0/product.so")
    with pytest.raises(ingot.Error, match="compile the model again"):
        loaded.run({"x": counting_feeds(0)["x"]}, cancel=threading.Event())
    with pytest.raises(ingot.Error, match="compile the model again"):
        loaded.trim()
