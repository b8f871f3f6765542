"""Kills adbd, the runner or the host at random moments of `edgekit deploy`, and checks that the next one passes.

scripts/adb-lab/lab python -m scripts.kill_deployments [--rounds 100] [--seed 0]
"""

import argparse
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from tests.adb_lab import PHONES, runners, wait_for_no_runner

PHONE = PHONES[0]
CACHE = Path(os.environ["ADB_LAB"], "host-cache")
STARTS = ("nothing anywhere", "binaries on the host", "all on the device")
VICTIMS = ("adbd", "runner", "host", "host by Ctrl-C")


def prepare(start: str) -> None:
    if start != "all on the device":
        shutil.rmtree(PHONE.data / "edgekit", ignore_errors=True)
    if start == "nothing anywhere":
        shutil.rmtree(CACHE, ignore_errors=True)


def start_deploy() -> subprocess.Popen[str]:
    """Returns once the host has reached for the device: a kill during Python's imports would show nothing."""
    command = [Path(sys.executable).with_name("edgekit"), "deploy", "example", "--device", PHONE.name, "--json"]
    host = subprocess.Popen(
        command,
        env=os.environ | {"EDGEKIT_CACHE": str(CACHE)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell job ignores it
    )
    with suppress(psutil.Error):
        while host.poll() is None and not psutil.Process(host.pid).net_connections("tcp"):
            time.sleep(0.005)
    return host


def deploy_passes() -> float:
    """Gives the seconds from the first contact with the device to the end."""
    host, began = start_deploy(), time.monotonic()
    output, errors = host.communicate(timeout=600)
    assert host.returncode == 0 and json.loads(output)["passed"], errors
    return time.monotonic() - began


def kill(victim: str, host: subprocess.Popen[str]) -> None:
    if victim == "adbd":
        PHONE.unplug()
    elif victim == "runner":
        while host.poll() is None and not runners():
            time.sleep(0.005)
        for runner in runners():
            with suppress(psutil.NoSuchProcess):
                runner.kill()
    else:
        host.send_signal(signal.SIGKILL if victim == "host" else signal.SIGINT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    draw, outcomes, duration_s = random.Random(arguments.seed), Counter(), {}
    for start in (STARTS[0], *STARTS):  # the first fills PoCL's own cache
        prepare(start)
        duration_s[start] = deploy_passes()
    for number in range(arguments.rounds):
        start, victim = draw.choice(STARTS), draw.choice(VICTIMS)
        prepare(start)
        host = start_deploy()
        time.sleep(draw.uniform(0, duration_s[start]))
        kill(victim, host)
        output, errors = host.communicate(timeout=600)
        print(f"{number}: {start}, killed {victim}: status {host.returncode}", flush=True)
        assert victim.startswith("host") or (host.returncode in (0, 3) and "Traceback" not in errors), output + errors
        outcomes[victim, host.returncode] += 1
        wait_for_no_runner()
        if victim == "adbd":
            PHONE.restart()
        deploy_passes()
    for (victim, status), count in sorted(outcomes.items()):
        print(f"killed {victim}, status {status}: {count}")
    print(f"the next deploy passed all {arguments.rounds} times")


if __name__ == "__main__":
    main()
