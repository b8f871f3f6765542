"""Regenerates the Python bindings of the .ekm schema, into the package or into the folder given."""

import subprocess
import sys
from pathlib import Path

MODELFILE = Path(__file__).parents[1] / "edgekit" / "modelfile"

if __name__ == "__main__":
    folder = sys.argv[1] if sys.argv[1:] else MODELFILE / "generated"
    options = ["--python", "--gen-object-api", "--gen-onefile"]
    subprocess.run(["flatc", *options, "-o", folder, MODELFILE / "model.fbs"], check=True)
