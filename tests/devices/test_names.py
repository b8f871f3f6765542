"""Choosing and describing devices, with no adb server."""

import io
import os
import socket
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest

from edgekit.devices import binaries, in_parallel, open_device, resolve_names, survey
from edgekit.devices.adb import server, system
from edgekit.devices.progress import Progress, TerminalBars
from edgekit.errors import DeviceError, UsageError
from tests.devices.plans import assert_works, running_total


def shell_printing(output):
    return SimpleNamespace(run=lambda script, doing: output.encode())


def test_the_default_comes_from_the_environment_in_order(monkeypatch):
    monkeypatch.setenv("EDGEKIT_DEVICE", "native")
    monkeypatch.setenv("ANDROID_SERIAL", "R5CT20")
    assert resolve_names() == ["native"]
    monkeypatch.delenv("EDGEKIT_DEVICE")
    assert resolve_names() == ["R5CT20"]
    assert resolve_names(["local", "native:1", "local"]) == ["local", "native:1"]


@pytest.mark.parametrize("name", ["local:", "local:x", "native:-1"])
def test_a_malformed_number_is_bad_usage(name):
    with pytest.raises(UsageError, match="local:1"):
        open_device(name)


@pytest.mark.parametrize("kind", ["local", "native"])
def test_a_number_past_the_last_lists_the_devices(kind):
    with pytest.raises(DeviceError, match=f"(?s)no device {kind}:99.*{kind}:0"):
        open_device(f"{kind}:99")


def test_both_kinds_number_the_devices_alike():
    names = survey.local_names()[:-1]
    keys = [survey.examine(name).description.key for name in names]
    assert [survey.examine(name.replace("local", "native")).description.key for name in names] == keys


@pytest.mark.parametrize("kind", ["local", "native"])
def test_pocl_without_a_linker_names_binutils(kind, local_device, monkeypatch, tmp_path):
    if "Portable" not in local_device.description.platform_name:
        pytest.skip("the first device is not PoCL")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(DeviceError, match="binutils"):
        open_device(kind)


def test_a_computer_without_a_driver_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setattr("pyopencl.get_platforms", list)
    with pytest.raises(DeviceError, match=r"no OpenCL driver.*pocl"):
        open_device("local")
    monkeypatch.setenv("EDGEKIT_OPENCL_LIBRARY", str(tmp_path / "absent.so"))
    facts = survey.examine("native")
    assert (facts.state, [path for path, _ in facts.libraries]) == ("no OpenCL", [str(tmp_path / "absent.so")])


def test_this_computers_devices_never_load_adbutils():
    script = "from edgekit.devices import *; [open_device(n).close() for n in ('local', 'native')]; import sys; "
    assert subprocess.check_output([sys.executable, "-c", script + "print('adbutils' in sys.modules)"]) == b"False\n"


@pytest.mark.parametrize("kind", ["local", "native"])
def test_a_damaged_or_unwritable_cache_costs_only_a_build(kind, monkeypatch, tmp_path):
    def programs_compiled():
        with open_device(kind) as device, device.load(running_total(), keep=True) as session:
            assert_works(session)
            return session.programs_compiled

    monkeypatch.setenv("EDGEKIT_CACHE", str(tmp_path))
    programs_compiled()
    (path,) = binaries.folder().iterdir()
    for contents in (path.read_bytes()[:-1], binaries.seal(path, b"another driver's")):
        path.write_bytes(contents)
        assert [programs_compiled(), programs_compiled()] == [1, 0]
    monkeypatch.setenv("EDGEKIT_CACHE", os.devnull)
    assert programs_compiled() == 1


@pytest.mark.parametrize("setting", ["soon", "0", "nan"])
def test_a_timeout_must_be_a_positive_number(monkeypatch, setting):
    monkeypatch.setenv("EDGEKIT_TIMEOUT", setting)
    with pytest.raises(UsageError, match="EDGEKIT_TIMEOUT"):
        open_device("native")


@pytest.mark.parametrize(
    ("settings", "address"),
    [
        ({"ADB_SERVER_SOCKET": "tcp:rack:5038", "ANDROID_ADB_SERVER_PORT": "1"}, "rack:5038"),
        ({"ADB_SERVER_SOCKET": "tcp:5038", "ANDROID_ADB_SERVER_ADDRESS": "rack"}, ":5038"),
        ({"ANDROID_ADB_SERVER_ADDRESS": "rack", "ANDROID_ADB_SERVER_PORT": "5038"}, "rack:5038"),
        ({"ANDROID_ADB_SERVER_HOST": "rack"}, "rack:"),
    ],
)
def test_the_default_server_is_the_adb_commands(monkeypatch, settings, address):
    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", settings)
        assert server.default_address() == address


def test_a_server_on_another_kind_of_socket_is_refused(monkeypatch):
    monkeypatch.setenv("ADB_SERVER_SOCKET", "localfilesystem:adb.socket")
    with pytest.raises(UsageError, match="tcp:HOST:PORT"):
        server.default_address()


@pytest.mark.parametrize(
    ("listed", "state", "remedy"),
    [
        ("unauthorized", "unauthorized", "USB debugging prompt"),
        ("no permissions (user in plugdev group; are your udev rules wrong?); see [x]", "no permissions", "udev"),
        ("recovery", "recovery", "Boot it"),
    ],
)
def test_a_device_that_cannot_be_used_has_a_remedy(listed, state, remedy):
    """adbd in the lab asks for no authorisation, so a stand-in server gives the listing."""

    def answer(listener):
        for _ in range(2):  # the first connection only checks that the server is there
            with listener.accept()[0] as client:
                if client.recv(100):
                    client.sendall(f"OKAY{len(listed) + 8:04x}R5CT20\t{listed}\n".encode())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, args=(listener,), daemon=True).start()
        facts = survey.examine(f"R5CT20@127.0.0.1:{listener.getsockname()[1]}")
    assert facts.state == state and remedy in facts.remedy


@pytest.mark.parametrize(
    ("output", "platform"),
    [
        ("product.cpu.abi=arm64-v8a\nbuild.version.sdk=34\nmachine=aarch64\nlinker=64", "android-arm64-v8a"),
        ("product.cpu.abi=armeabi-v7a\nbuild.version.sdk=28\nmachine=armv8l\nlinker=32", "android-armeabi-v7a"),
        ("WARNING: linker: unused DT entry\nproduct.cpu.abi=\nmachine=aarch64\n", "linux-aarch64"),
    ],
)
def test_the_runner_is_chosen_by_abi_and_linker(output, platform):
    assert system.read_system(shell_printing(output)).platform == platform


@pytest.mark.parametrize(("abi", "api", "complaint"), [("x86", 30, "ABI 'x86'"), ("arm64-v8a", 25, "Android 8")])
def test_an_unsupported_device_is_refused(abi, api, complaint):
    found = system.read_system(shell_printing(f"product.cpu.abi={abi}\nbuild.version.sdk={api}\nlinker=1"))
    with pytest.raises(DeviceError, match=complaint):
        _ = found.platform


def test_androids_reports_are_read():
    df = "Filesystem 1K-blocks Used Available Use% Mounted on\n/dev/block/dm-5 110000000 30000000 80000000  28% /data\n"
    assert system.free_bytes(shell_printing(df)) == 80_000_000 * 1024
    assert system.thermal_status(shell_printing("IsStatusOverride: false\nThermal Status: 3\n")) == 3
    assert system.thermal_status(shell_printing("Can't find service: thermalservice\n")) is None


def test_parallel_jobs_overlap_and_keep_their_order():
    together = threading.Barrier(3, timeout=30)

    def job(number):
        together.wait()
        if number == 1:
            raise DeviceError("lost")
        return 10 // (3 - number)

    assert list(map(str, in_parallel(job, [0, 1, 2]))) == ["3", "lost", "10"]
    with pytest.raises(ZeroDivisionError):
        in_parallel(job, [0, 1, 3])


@pytest.mark.parametrize("is_terminal", [True, False])
def test_bars_appear_only_on_a_terminal(monkeypatch, is_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen)
    bars = TerminalBars()
    for done in (0, 5, 10):
        bars(Progress("[red]phone", "push", done, 10))
    assert ("[red]phone: pushing" in screen.getvalue()) == is_terminal == bool(screen.getvalue())
