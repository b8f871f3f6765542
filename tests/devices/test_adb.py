"""Deployment to a real adbd, and what can go wrong on the way."""

import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from edgekit.deployment import clean
from edgekit.devices import binaries, in_parallel, open_device, resolve_names, survey
from edgekit.devices.adb import storage
from edgekit.devices.names import shell_of
from edgekit.errors import DeviceError, UsageError
from tests.adb_lab import ROOT, runners, wait_for_no_runner
from tests.devices.plans import assert_works, predict, running_total

pytestmark = pytest.mark.adb

SMALL = running_total()
LARGE = running_total(offset=3, ballast=bytes(range(256)) * 100_000)
# State is never left out of a plan's file.
LARGE_FILE = replace(LARGE, memories=(*LARGE.memories[:-1], replace(LARGE.memories[-1], role="state")))
BALLAST_BYTES = LARGE.memories[-1].size_bytes
each_large_push = pytest.mark.parametrize("large", [LARGE, LARGE_FILE], ids=["weights", "file"])


def deploy(name, plan=SMALL, on_progress=lambda progress: None):
    """Gives the bytes pushed and the programs compiled."""
    with open_device(name, on_progress) as device, device.load(plan, keep=True) as session:
        assert_works(session, offset=3 if plan in (LARGE, LARGE_FILE) else 0.5)
        return session.pushed_bytes, session.programs_compiled


def once_during(stage, action):
    """A progress callback that acts in the middle of the large push, or as a build starts."""
    pending = [action]

    def on_progress(progress):
        if pending and progress.stage == stage and (stage == "build" or progress.done > 2**20):
            pending.pop()()

    return on_progress


def test_the_lab_has_androids_shell_and_tools(phone):
    versions = shell_of(phone.name).run("echo $KSH_VERSION; stat --version", "naming its tools")
    assert b"MIRBSD KSH" in versions and b"toybox" in versions


def test_only_what_a_device_lacks_is_pushed_and_binaries_travel(phones):
    first, second = phones
    pushed, compiled = deploy(first.name)
    assert (pushed, compiled) == (sum(path.stat().st_size for path in first.files() if path.suffix != ".bin"), 1)
    assert deploy(first.name) == (0, 0)
    assert deploy(second.name) == (sum(path.stat().st_size for path in second.files()), 0)
    assert [path.name for path in second.data.iterdir()] == ["edgekit"]


def test_a_host_without_binaries_takes_the_devices(phones):
    deploy(phones[0].name)
    shutil.rmtree(binaries.folder())
    assert deploy(phones[0].name) == (0, 0)
    assert deploy(phones[1].name)[1] == 0


def open_to_others(folder):
    return [path for path in (folder, *folder.rglob("*")) if path.stat().st_mode & 0o077]


def test_nothing_on_a_device_is_ever_open_to_other_users(phone):
    folder, seen = phone.data / "edgekit", []

    def look():
        seen.append((len(phone.files("*.partial")), open_to_others(folder)))

    def when_arriving():
        while not phone.files("*.partial"):
            time.sleep(0.01)
        look()

    deploy(phone.name, LARGE_FILE, once_during("push", when_arriving))
    deploy(phone.name, LARGE)
    look()
    assert seen == [(1, []), (0, [])] and {path.parent.name for path in phone.files("*.bin")} == {"binaries", "blobs"}
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_a_folder_that_was_left_open_is_closed_though_nothing_is_pushed(phone):
    deploy(phone.name)
    for path in phone.data.rglob("*"):
        path.chmod(0o777 if path.stat().st_mode & 0o100 else 0o644)
    assert deploy(phone.name) == (0, 0)
    assert not open_to_others(phone.data / "edgekit")


@each_large_push
def test_a_push_reports_its_progress(phone, large):
    reports = []
    deploy(phone.name, large, reports.append)
    size = max(each.total for each in reports)
    assert BALLAST_BYTES <= size < BALLAST_BYTES + 10_000
    done = [each.done for each in reports if each.total == size]
    assert len(done) > 10 and done == sorted(done) and (done[0], done[-1]) == (0, size)


def test_a_plan_that_is_not_kept_leaves_only_the_runner(phone):
    with open_device(phone.name) as device, device.load(LARGE) as session:
        assert_works(session, offset=3)
    assert [path.name for path in phone.files()] == ["edgekit-runner"]


@pytest.mark.parametrize("pattern", ["*.ekm", "*.bin", "edgekit-runner"])
def test_a_damaged_file_on_the_device_is_replaced(phone, pattern):
    deploy(phone.name)
    (path,) = phone.files(pattern)
    whole = path.read_bytes()
    for damaged in (whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:], whole[:100], b""):
        path.write_bytes(damaged)
        assert deploy(phone.name) != (0, 0)
        assert deploy(phone.name) == (0, 0)


@pytest.mark.parametrize("keep", [False, True])
def test_a_weight_is_pushed_once_for_all_plans_and_processes(phone, keep):
    plans = [running_total(offset, LARGE.memories[-1].data) for offset in range(3)]
    with open_device(phone.name) as device, device.open_model(keep) as model:
        first, second = (model.load(plan).pushed_bytes for plan in plans[:2])
        assert len(runners()) == 1
    assert first > BALLAST_BYTES and second < 10_000
    with open_device(phone.name) as device, device.load(plans[2], keep) as session:
        assert (session.pushed_bytes < 10_000) == keep


def test_a_damaged_weight_on_the_device_is_replaced(phone):
    deploy(phone.name, LARGE)
    (path,) = (phone.data / "edgekit" / "blobs").iterdir()
    whole = path.read_bytes()
    for damaged in (whole[:-1] + b"?", whole[:100], b""):
        path.write_bytes(damaged)
        assert deploy(phone.name, LARGE) == (BALLAST_BYTES, 0)
        assert path.read_bytes() == whole


def test_a_sound_file_under_anothers_name_is_replaced(phone):
    deploy(phone.name, LARGE)
    (large,) = phone.files("*.ekm")
    deploy(phone.name)
    (small,) = set(phone.files("*.ekm")) - {large}
    shutil.copy(large, small)
    assert deploy(phone.name)[0] == small.stat().st_size


def test_a_damaged_binary_on_the_host_is_not_pushed(phones):
    deploy(phones[0].name)
    (path,) = binaries.folder().iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    assert deploy(phones[1].name)[1] == 1
    assert binaries.read(path)


@pytest.mark.parametrize(
    ("stage", "plan"),
    [("push", LARGE), ("push", LARGE_FILE), ("build", running_total(salt="never built"))],
    ids=["weights", "file", "build"],
)
def test_a_device_lost_in_a_deployment_keeps_its_last_one(phone, stage, plan):
    deploy(phone.name)
    with pytest.raises(DeviceError, match=r"lost|offline"):
        deploy(phone.name, plan, once_during(stage, phone.unplug))
    wait_for_no_runner()
    phone.restart()
    assert deploy(phone.name) == (0, 0)
    deploy(phone.name, plan)


def test_a_device_lost_between_predictions_is_usable_when_it_returns(phone):
    with open_device(phone.name) as device:
        with device.load(SMALL) as session:
            phone.unplug()
            with pytest.raises(DeviceError, match="lost"):
                predict(session, 1)
        with pytest.raises(DeviceError, match=r"is offline\. Plug it in"):
            device.load(SMALL)
        assert survey.examine(phone.name).state == "offline"
        phone.restart()
        with device.load(SMALL) as session:
            assert_works(session)


def test_a_device_that_freezes_while_it_takes_weights_meets_the_deadline(phone, monkeypatch):
    with open_device(phone.name, once_during("push", lambda: phone.signal_adbd(signal.SIGSTOP))) as device:
        deploy(phone.name)  # so that nothing has to be built in that second
        monkeypatch.setenv("EDGEKIT_TIMEOUT", "1")
        with pytest.raises(DeviceError, match="did not answer for 1 s"):
            device.load(LARGE, keep=True)
        phone.signal_adbd(signal.SIGCONT)
    assert not list((phone.data / "edgekit" / "blobs").iterdir())


def test_a_device_that_freezes_in_a_push_meets_the_deadline(phone, monkeypatch):
    def freeze():
        phone.signal_adbd(signal.SIGSTOP)

    with open_device(phone.name, once_during("push", freeze)) as device:
        monkeypatch.setenv("EDGEKIT_TIMEOUT", "1")
        with pytest.raises(DeviceError, match="did not answer for 1 s while receiving a file"):
            device.load(LARGE_FILE, keep=True)
        phone.signal_adbd(signal.SIGCONT)
    assert not phone.files("*.ekm")


@each_large_push
def test_ctrl_c_in_a_push_leaves_no_part_of_it_and_no_runner(phone, large):
    with pytest.raises(KeyboardInterrupt):
        deploy(phone.name, large, once_during("push", lambda: signal.raise_signal(signal.SIGINT)))
    wait_for_no_runner()
    deploy(phone.name)
    assert max(path.stat().st_size for path in phone.files()) < 2**20 and not phone.files("*.partial")


@pytest.mark.parametrize("fills", ["before", "during"])
@each_large_push
def test_a_full_disk_is_named_and_the_last_deployment_still_runs(phone, fills, large):
    deploy(phone.name)
    if fills == "before":
        phone.resize(2**24)
    with pytest.raises(DeviceError, match="too little free space" if fills == "before" else "No space left"):
        deploy(phone.name, large, once_during("push", lambda: phone.resize(2**24)))
    assert not phone.files("*.partial")
    phone.resize(shutil.disk_usage(phone.data).used)
    assert deploy(phone.name) == (0, 0)


def test_hosts_that_deploy_at_once_all_succeed(phone, tmp_path):
    script = f"from tests.devices.test_adb import *; deploy({phone.name!r}, LARGE); deploy({phone.name!r})"
    hosts = [
        subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, env=os.environ | {"EDGEKIT_CACHE": str(cache)})
        for cache in (tmp_path / "one", tmp_path / "one", tmp_path / "other")
    ]
    assert [host.wait(120) for host in hosts] == [0, 0, 0]
    assert len(phone.files("*.ekm")) == 2 and not phone.files("*.partial")


def test_a_killed_host_leaves_no_runner(phone):
    script = f"from tests.devices.test_adb import *; s = open_device({phone.name!r}).load(SMALL); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-u", "-c", script], cwd=ROOT, **pipes) as host:
        host.stdout.readline()
        assert len(runners()) == 1
        host.kill()
    wait_for_no_runner()


def test_old_models_and_abandoned_pushes_are_removed(phone, monkeypatch):
    deploy(phone.name, LARGE)
    abandoned, in_progress, older, oldest, weight = made = [
        phone.data / "edgekit" / name
        for name in ("incoming/1.partial", "incoming/2.partial", "models/aa.ekm", "models/bb.ekm", "blobs/cc.bin")
    ]
    for path in made:
        path.write_bytes(bytes(1000))
    for path, age in ((abandoned, 1), (older, 2), (oldest, 1), (weight, 1)):
        os.utime(path, (age, age))
    monkeypatch.setattr(storage, "KEPT_MODEL_BYTES", 1)
    deploy(phone.name)
    assert [path for path in made if path.exists()] == [in_progress]
    assert deploy(phone.name, LARGE) == (0, 0)


def test_clean_frees_the_device_and_the_host_and_a_loaded_model_goes_on(phones):
    phones[1].unplug()
    with open_device(phones[0].name) as device, device.load(SMALL, keep=True) as session:
        used = sum(path.stat().st_size for path in phones[0].files())
        freed = clean([phone.name for phone in phones])
        assert freed[phones[0].name] >= used and freed["host"] > 0
        assert isinstance(freed[phones[1].name], DeviceError)
        assert not list(phones[0].data.iterdir()) and not list(binaries.folder().iterdir())
        assert_works(session)
        with device.load(SMALL, keep=True) as again:
            assert again.programs_compiled == 1


def test_one_devices_failure_does_not_stop_the_other(phones):
    phones[0].unplug()
    lost, (_, compiled) = in_parallel(deploy, resolve_names(["all"]))
    assert isinstance(lost, DeviceError) and compiled == 1


def test_the_default_device_is_the_only_one_attached(phones, monkeypatch, capsys):
    monkeypatch.delenv("EDGEKIT_DEVICE")
    with pytest.raises(UsageError, match=r"several devices are attached: .*6001, .*6002"):
        resolve_names()
    subprocess.run(["adb", "disconnect", phones[0].name], check=True)
    assert resolve_names() == [phones[1].name]
    subprocess.run(["adb", "disconnect", phones[1].name], check=True)
    assert resolve_names() == ["local"]
    assert "no adb device is attached" in capsys.readouterr().err
    with pytest.raises(DeviceError, match="finds no adb device"):
        resolve_names(["all"])


def test_an_unknown_serial_lists_the_known_ones(phone):
    with pytest.raises(DeviceError, match=f"no device 'R5CT20'.*{phone.name}"):
        open_device("R5CT20")


def test_a_rack_is_reached_through_its_own_server(phones, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(port))
        names = resolve_names(["all@localhost:5037"])
        assert names == [f"{phone.name}@localhost:5037" for phone in phones]
        assert deploy(names[1])[1] == 1
        with pytest.raises(DeviceError, match=f"adb server at localhost:{port} failed.*refused"):
            open_device(f"{phones[0].name}@localhost:{port}")


def test_the_facts_of_a_device(phone):
    phone.resize(2**26)
    facts = survey.examine(phone.name)
    assert (facts.state, facts.model, facts.android_version, facts.free_bytes) == ("ready", "Lab 6001", "14", 2**26)
    assert facts.description.build_fingerprint == "lab/lab/lab:14/1/1:user/test-keys"
    assert facts.libraries and facts.thermal_status is None
    assert survey.attached_names() == ["127.0.0.1:6001", "127.0.0.1:6002"]
