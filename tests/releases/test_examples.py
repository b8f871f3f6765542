"""The examples of each release still work. Those in `sh` blocks need a phone or a model, so they only parse."""

import re
import shlex
from pathlib import Path
from unittest import mock

import pytest

from edgekit import cli
from edgekit.frontends.onnx.table import CONVERTERS

BLOCK = re.compile(r"^```(console|python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^(?:\$ )?edgekit (.*?)(?: +# exits with (\d+))?$", re.MULTILINE)
PAGES = {
    f"{release.stem} {page.split()[0]}": page
    for release in sorted(Path(__file__).parent.glob("*.md"))
    for page in release.read_text(encoding="utf-8").split("\n## ")[1:]
}


@pytest.mark.parametrize("name", PAGES)
@mock.patch.dict(CONVERTERS)  # one page adds an operator
def test_the_examples_of_a_released_page_work(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for kind, text in BLOCK.findall(PAGES[name]):
        if kind == "python":
            exec(text, names)
            continue
        commands = COMMAND.findall(text)
        assert commands
        with mock.patch.object(cli, "execute", cli.execute if kind == "console" else lambda *_, **__: 0):
            for command, status in commands:
                assert cli.run(shlex.split(command, comments=True)) == int(status or 0), command
