"""Installs the last commit as a user would, and deploys with each install: python -m scripts.check_installs

From a wheel, an sdist and a git URL, each into a new environment outside the checkout. The system's OpenCL drivers are
hidden by a private mount, so the PoCL that pip brings is the only one. Needs Linux x86-64, git, uv and unshare.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.models import fetch

ROOT = Path(__file__).parents[1]
MOST_WHEEL_BYTES = 3_000_000
HIDE_DRIVERS = '[ ! -d /etc/OpenCL ] || mount -t tmpfs none /etc/OpenCL || exit; exec "$@"'


def run(*command: str | Path, **options) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def check(requirement: str, folder: Path, mobilenet: Path) -> None:
    run("uv", "venv", "--quiet", "--python", sys.executable, folder)
    run("uv", "pip", "install", "--quiet", "--python", folder / "bin/python", requirement, cwd=folder)
    environment = {"PATH": os.defpath, "HOME": str(folder)}

    def edgekit(*arguments: str | Path) -> dict:
        hidden = ["unshare", "--map-root-user", "--mount", "sh", "-c", HIDE_DRIVERS, "sh"]
        return json.loads(run(*hidden, folder / "bin/edgekit", *arguments, "--json", cwd=folder, env=environment))

    (device,) = edgekit("devices", "--device", "local")["devices"]
    print(f"{folder.name}: {device['description']['platform_version']}")
    for model, name in (("example", "local"), ("example", "native"), (mobilenet, "local")):
        (result,) = edgekit("deploy", model, "--device", name)["results"]
        print(f"  {Path(model).name} on {name}: passed is {result['passed']}", flush=True)


def main() -> None:
    mobilenet = fetch("mobilenetv2.onnx")
    with tempfile.TemporaryDirectory() as scratch:
        clone, built = Path(scratch, "clone"), Path(scratch, "built")
        run("git", "clone", "--quiet", ROOT, clone)
        run("uv", "build", "--quiet", "--out-dir", built, clone)
        (wheel,), (sdist,) = built.glob("*.whl"), built.glob("*.tar.gz")
        print(f"{wheel.name}: {wheel.stat().st_size} bytes; {sdist.name}: {sdist.stat().st_size} bytes", flush=True)
        if wheel.stat().st_size >= MOST_WHEEL_BYTES:
            sys.exit("the wheel is too large")
        for name, requirement in {"wheel": str(wheel), "sdist": str(sdist), "git": f"git+{clone.as_uri()}"}.items():
            check(requirement, Path(scratch, name), mobilenet)


if __name__ == "__main__":
    main()
