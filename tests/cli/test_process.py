"""What shows only from outside the process."""

import json
import os
import subprocess
import sys

import pytest

from edgekit.cli.commands import COMMANDS

EDGEKIT = [sys.executable, "-m", "edgekit"]


def run(*arguments, **environment):
    done = subprocess.run(arguments, env=os.environ | environment, capture_output=True, text=True, check=True)
    return done.stdout, done.stderr


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_with_an_example(edgekit, name):
    assert f"Examples:\n    edgekit {name}" in edgekit(name, "--help").out


def test_help_imports_nothing_slow():
    _, imports = run(sys.executable, "-X", "importtime", "-m", "edgekit", "deploy", "--help")
    packages = {line.rpartition("| ")[2].strip().partition(".")[0] for line in imports.splitlines()}
    assert "typer" in packages and not packages & {"numpy", "rich", "pydantic", "onnx", "pyopencl", "PIL"}


def test_options_complete():
    words = {"COMP_WORDS": "edgekit verify example --prec", "COMP_CWORD": "3"}
    assert run(*EDGEKIT, _EDGEKIT_COMPLETE="complete_bash", **words)[0].split() == ["--precision"]


def test_what_a_driver_prints_stays_out_of_json():
    noisy = "import atexit, os, edgekit.cli; atexit.register(os.write, 1, b'noise'); edgekit.cli.main()"
    out, err = run(sys.executable, "-c", noisy, "inspect", "example", "--json")
    assert json.loads(out)["format"] == "onnx" and "noise" in err


def test_a_closed_pipe_ends_the_command_quietly():
    with subprocess.Popen([*EDGEKIT, "inspect", "example"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_no_color_is_set(edgekit, monkeypatch, no_color, coloured):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", no_color)
    assert ("\x1b[" in edgekit("inspect example").out) == coloured
