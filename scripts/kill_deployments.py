"""Kills adbd, the runner or the host at random moments of `edgekit deploy`, and checks that the next one passes.

scripts/adb-lab/lab python -m scripts.kill_deployments [--kills 100] [--seed 0]

Each host is a fork of this process, which has done the imports: a kill during those would show nothing. A moment that
turns out to lie after the end of the deployment is not counted.
"""

import argparse
import importlib
import json
import multiprocessing
import os
import random
import shutil
import signal
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from edgekit import cli
from tests.adb_lab import PHONES, runners, wait_for_no_runner

PHONE = PHONES[0]
CACHE, OUTPUT, ERRORS = (Path(os.environ["ADB_LAB"], name) for name in ("host-cache", "stdout", "stderr"))
SLOW_IMPORTS = ("adbutils", "edgekit.cli.deploy", "edgekit.frontends.onnx", "edgekit.oracles.onnx")
STARTS = ("nothing anywhere", "binaries on the host", "all on the device")
VICTIMS = ("adbd", "runner", "host", "host by Ctrl-C")


def deploy() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    os.environ["EDGEKIT_CACHE"] = str(CACHE)
    sys.stdout, sys.stderr = OUTPUT.open("w"), ERRORS.open("w")
    sys.exit(cli.run(["deploy", "example", "--device", PHONE.name, "--json"]))


def start_host(start: str) -> multiprocessing.Process:
    if start != "all on the device":
        shutil.rmtree(PHONE.data / "edgekit", ignore_errors=True)
    if start == "nothing anywhere":
        shutil.rmtree(CACHE, ignore_errors=True)
    host = multiprocessing.get_context("fork").Process(target=deploy)
    host.start()
    return host


def deploy_passes(start: str = "all on the device") -> float:
    """Gives the seconds that it took."""
    host, began = start_host(start), time.monotonic()
    host.join(600)
    assert host.exitcode == 0 and json.loads(OUTPUT.read_text())["passed"], ERRORS.read_text()
    return time.monotonic() - began


def kill(victim: str, host: multiprocessing.Process) -> bool:
    """Whether the deployment was still going on."""
    while victim == "runner" and host.is_alive() and not runners():
        time.sleep(0.01)
    if not host.is_alive():
        return False
    if victim == "adbd":
        PHONE.unplug()
    elif victim == "runner":
        for runner in runners():
            with suppress(psutil.NoSuchProcess):
                runner.kill()
    else:
        os.kill(host.pid, signal.SIGKILL if victim == "host" else signal.SIGINT)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for module in SLOW_IMPORTS:
        importlib.import_module(module)
    draw, outcomes = random.Random(arguments.seed), Counter()
    duration_s = {start: deploy_passes(start) for start in (STARTS[0], *STARTS)}  # the first fills PoCL's own cache
    while outcomes.total() < arguments.kills:
        start, victim = draw.choice(STARTS), draw.choice(VICTIMS)
        host = start_host(start)
        host.join(draw.uniform(0, duration_s[start]))
        if not kill(victim, host):
            continue
        host.join(600)
        outcomes[victim, host.exitcode] += 1
        print(f"{outcomes.total()}: {start}, killed {victim}: status {host.exitcode}", flush=True)
        assert victim.startswith("host") or host.exitcode in (0, 3), ERRORS.read_text()
        wait_for_no_runner()
        if victim == "adbd":
            PHONE.restart()
        deploy_passes()
    for (victim, status), count in sorted(outcomes.items()):
        print(f"killed {victim}, status {status}: {count}")
    print(f"the next deploy passed all {arguments.kills} times")


if __name__ == "__main__":
    main()
