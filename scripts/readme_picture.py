"""Draws the real output of `edgekit deploy example` as docs/deploy.svg: python -m scripts.readme_picture [OPTION...]"""

import io
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

PICTURE = Path(__file__).parents[1] / "docs/deploy.svg"


def main() -> None:
    command = ["edgekit", "deploy", "example", *sys.argv[1:]]
    with tempfile.TemporaryDirectory() as cache:
        environment = {
            "EDGEKIT_DEVICE": "local",
            **os.environ,
            "EDGEKIT_CACHE": cache,
            "FORCE_COLOR": "1",
            "NO_COLOR": "",
        }
        done = subprocess.run([sys.executable, "-m", *command], env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    lines = [Text.assemble(("$ ", "dim"), (shlex.join(command), "bold")), *Text.from_ansi(done.stdout.rstrip()).split()]
    console = Console(file=io.StringIO(), record=True, width=max(map(len, lines)) + 1)
    console.print(*lines, sep="\n")
    picture = re.sub(r"\s*@font-face \{.*?\}", "", console.export_svg(title=""), flags=re.DOTALL)  # it fetches nothing
    PICTURE.write_text(picture, encoding="utf-8")


if __name__ == "__main__":
    main()
