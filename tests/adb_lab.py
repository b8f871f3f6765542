"""A pytest plugin that runs the tests marked `adb` inside scripts/adb-lab, and gives them its devices.

Outside the lab, the selected `adb` tests of each file become one item, which starts a lab and pytest within it.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[1]
LAB = ROOT / "scripts/adb-lab/lab"
UNAVAILABLE = 77


class InLab(pytest.Item):
    def __init__(self, *, tests, **arguments):
        super().__init__(**arguments)
        self.tests = tests

    def runtest(self):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        command = [LAB, sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *self.tests]
        done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=900)
        if done.returncode == UNAVAILABLE and not os.environ.get("CI"):
            pytest.skip(done.stderr.strip())
        if done.returncode:
            pytest.fail(done.stdout + done.stderr, pytrace=False)

    def reportinfo(self):
        return self.path, 0, self.name


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    if "ADB_LAB" in os.environ:
        return
    by_file = defaultdict(list)
    for item in [item for item in items if item.get_closest_marker("adb")]:
        by_file[item.getparent(pytest.Module)].append(item.nodeid)
        items.remove(item)
    # First, since each is long and pytest-xdist hands items out in order.
    items[:0] = [InLab.from_parent(file, name=f"adb_lab[{len(tests)}]", tests=tests) for file, tests in by_file.items()]


@dataclass(frozen=True)
class Phone:
    """One of the lab's devices, seen from behind."""

    port: int

    @property
    def name(self):
        return f"127.0.0.1:{self.port}"

    @property
    def data(self):
        """Its /data/local/tmp."""
        return Path(os.environ["ADB_LAB"], str(self.port), "data")

    def files(self, pattern="*"):
        return sorted(path for path in self.data.rglob(pattern) if path.is_file())

    def signal_adbd(self, number):
        os.kill(int((self.data.parent / "pid").read_text()), number)

    def unplug(self):
        self.signal_adbd(signal.SIGKILL)

    def restart(self):
        subprocess.run([LAB, "--restart", str(self.port)], check=True)

    def resize(self, size_bytes):
        subprocess.run(["mount", "-o", f"remount,size={size_bytes}", self.data], check=True)

    def restore(self):
        self.resize(2**31)
        for path in self.data.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        if subprocess.run(["adb", "-s", self.name, "get-state"], capture_output=True).stdout.strip() != b"device":
            self.restart()


PHONES = (Phone(6001), Phone(6002))


def runners():
    """The living runners of this lab, whose pid namespace hides all others."""
    assert "ADB_LAB" in os.environ
    processes = psutil.process_iter(["name", "status"])
    return [each for each in processes if each.info["name"] == "edgekit-runner" and each.info["status"] != "zombie"]


def wait_for_no_runner():
    for _ in range(200):
        if not runners():
            return
        time.sleep(0.05)
    raise AssertionError(f"runners were left behind: {runners()}")


@pytest.fixture
def phones(monkeypatch, tmp_path):
    """Both devices, attached and empty, with an empty host cache. No runner may outlive the test."""
    assert "ADB_LAB" in os.environ, "mark the test with @pytest.mark.adb"
    monkeypatch.setenv("EDGEKIT_CACHE", str(tmp_path / "host-cache"))
    for phone in PHONES:
        phone.restore()
    yield PHONES
    wait_for_no_runner()


@pytest.fixture
def phone(phones):
    return phones[0]
