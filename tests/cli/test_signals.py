"""A signal ends a command with its conventional status, and leaves no file or process behind."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest

from edgekit.conversion import EXAMPLE
from tests.fake_driver import POCL, fake_driver

# The command stands for any work: a partial file in a thread, as with several devices, and an oracle's process.
BUSY = """
import sys, threading, time
from pathlib import Path
from edgekit import cli, files
from edgekit.cli import doctor, signals
from edgekit.oracles.isolated import IsolatedOracle

def write(begun):
    with files.atomic_file(Path("out")):
        begun.set()
        time.sleep(600)

def run(**_):
    oracle = IsolatedOracle("oracle:Untidy", Path("model"))
    threading.Thread(target=write, args=[begun := threading.Event()], daemon=True).start()
    begun.wait()
    print("ready", flush=True)
    {wait}

doctor.run = run
{setting}
cli.main()
"""
UNTIDY = "import tempfile\nclass Untidy:\n    notices = ()\n    def __init__(self, *_): self.name = tempfile.mkdtemp()"
DEAF = "signal.pthread_sigmask(signal.SIG_BLOCK, signals.ENDING); threading.Event().wait()"


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture
def start(tmp_path):
    """Starts Python in an empty folder that also takes its temporary files, and must be empty again afterwards."""
    (work := tmp_path / "work").mkdir()
    (tmp_path / "oracle.py").write_text(UNTIDY)
    started = []

    def start(*arguments):
        paths = os.pathsep.join([str(tmp_path), *sys.path])
        environment = os.environ | {"TMPDIR": str(work), "PYTHONPATH": paths}
        started.append(
            subprocess.Popen([sys.executable, *arguments], cwd=work, env=environment, stdout=subprocess.PIPE)
        )
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
    assert not list(work.iterdir())


def end(process, *numbers):
    children = psutil.Process(process.pid).children(recursive=True)
    for number in numbers:
        process.send_signal(number)
    status = process.wait(120)
    wait_until(lambda: not any(map(is_running, children)))
    return status


@pytest.mark.parametrize(
    ("numbers", "setting", "wait", "status"),
    [
        ([signal.SIGINT], "", "time.sleep(600)", 130),
        ([signal.SIGTERM], "", "time.sleep(600)", 143),
        ([signal.SIGHUP], "signal.signal(signal.SIGHUP, signal.SIG_DFL)", "time.sleep(600)", 129),
        ([signal.SIGHUP, signal.SIGTERM], "signal.signal(signal.SIGHUP, signal.SIG_IGN)", "time.sleep(600)", 143),
        ([signal.SIGTERM], "signals.GRACE_S = 0.1", DEAF, 143),
    ],
    ids=["ctrl-c", "term", "hang-up", "nohup", "hung driver"],
)
def test_partial_files_temporary_folders_and_children_go(start, tmp_path, numbers, setting, wait, status):
    process = start("-c", "import signal" + BUSY.format(wait=wait, setting=setting), "doctor")
    assert process.stdout.readline() == b"ready\n"
    assert len(list((tmp_path / "work").iterdir())) == 2
    assert end(process, *numbers) == status


def test_a_second_signal_does_not_cut_the_cleaning_short(start):
    setting = """
def run(**_):
    try:
        signal.raise_signal(signal.SIGTERM)
    finally:
        signal.raise_signal(signal.SIGTERM)
        print("cleaned")
doctor.run = run
"""
    process = start("-c", "import signal" + BUSY.format(wait="", setting=setting), "doctor")
    assert (process.stdout.read(), process.wait()) == (b"cleaned\n", 143)


def test_a_thread_that_returns_from_the_driver_meanwhile_does_not_abort_the_process(start):
    setting = """
import pyopencl
queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))
threading.Thread(target=lambda: all(iter(lambda: not queue.finish(), None)), daemon=True).start()
"""
    process = start("-c", BUSY.format(wait="time.sleep(600)", setting=setting), "doctor")
    assert process.stdout.readline() == b"ready\n"
    assert end(process, signal.SIGTERM) == 143


@pytest.mark.parametrize("device", ["native", pytest.param("adb", marks=pytest.mark.adb)])
def test_sigterm_in_a_prediction_ends_the_runner_and_leaves_no_output(start, tmp_path, monkeypatch, request, device):
    folder = seen_as = tmp_path
    if device == "adb":
        phone = request.getfixturevalue("phone")
        device, folder, seen_as = phone.name, phone.data, "/data/local/tmp"
    library = fake_driver(folder, real=POCL, fault="hang", at="clEnqueueNDRangeKernel", after=20)
    monkeypatch.setenv("EDGEKIT_OPENCL_LIBRARY", f"{seen_as}/{library.name}")
    for index in range(30):
        np.save(tmp_path / f"{index}.npy", np.load(EXAMPLE / "samples/0.npy"))
    process = start("-m", "edgekit", "predict", "example", "-d", device, "-i", tmp_path, "-o", "new/out")
    wait_until(lambda: list(tmp_path.glob("work/new/out/.*.partial")))
    assert end(process, signal.SIGTERM) == 143
