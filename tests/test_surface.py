"""The public surface is kept once released. Adding to it means adding here; nothing here is changed or removed."""

import inspect
from typing import get_args

import pytest
import typer.main

import edgekit
from edgekit import cli, compiler, plan
from edgekit.cli import options
from edgekit.cli.commands import COMMANDS
from scripts import reference_page

NAMES = """ConverterError DeviceError EdgekitError HalfRangeWarning ImageInput InputError Model ModelError Predictor Report
    UnsupportedModelError UsageError convert deploy export load testing verify"""
TESTING = "Comparison RandomSource allclose assert_close compare conv_sizes gaussian"
SIGNATURES = {
    "convert": "(path, *, shapes=None, constants=None, outputs=None, state=None, entry=None, image_input=None, "
    "calibration=None)",
    "load": "(path)",
    "deploy": "(model, device=None, *, precision=None, target=None, entry=None, calibration=None, **options)",
    "verify": "(model, device=None, *, inputs=None, precision=None, target=None, entry=None, calibration=None, "
    "layers=False, rtol=None, atol=None, seed=0, reference=None, repro=None, **options)",
    "export": "(model, path, device=None, *, precision=None, target=None, entry=None, calibration=None, **options)",
    "ImageInput": "(*, name='', mean=(), std=(), bgr=False)",
}
MEMBERS = {
    "Model": "inputs outputs entries save",
    "Predictor": "predict stream reset close",
    "Report": "passed results warnings to_json save_html",
}

CONVERSION = "--shape --constant --output-tensor --state --entry --precision"
JOB = f"-i --input --calibrate --mean --std --bgr --fit --preset {CONVERSION}"
CHECKING = f"-d --device --target --layers --rtol --atol --seed --reference --report --repro {JOB}"
FLAGS = {
    "deploy": CHECKING,
    "predict": f"-d --device --target -o --output --top --labels {JOB}",
    "verify": CHECKING,
    "convert": f"-o --output --image-input --image-name {JOB}",
    "export": f"-o --output -d --device --target --libraries --image-input --image-name {JOB}",
    "bench": f"-d --device --target --runs --layers --trace {JOB}",
    "tune": f"-d --device --target --budget --export --import {JOB}",
    "inspect": f"--layers --target {CONVERSION}",
    "compare": "--rtol --atol --equal-nan",
    "selftest": "-d --device --seed --only --thorough",
    "devices": "-d --device",
    "doctor": "-d --device",
    "clean": "-d --device --tuning",
}


def test_the_public_names():
    assert edgekit.__all__ == NAMES.split() and all(hasattr(edgekit, name) for name in edgekit.__all__)
    assert edgekit.testing.__all__ == TESTING.split()
    for name, members in MEMBERS.items():
        kind = getattr(edgekit, name)
        assert set(members.split()) <= {*dir(kind), *inspect.get_annotations(kind)}


@pytest.mark.parametrize("name", SIGNATURES)
def test_the_signatures(name):
    assert reference_page.signature(getattr(edgekit, name)) == SIGNATURES[name]


def test_the_commands_and_their_flags():
    commands = typer.main.get_command(cli.application(COMMANDS)).commands
    flags = {
        name: {flag for each in command.params for flag in each.opts if flag[0] == "-"}
        for name, command in commands.items()
    }
    assert flags == {name: {*text.split(), "--json", "-v", "--verbose"} for name, text in FLAGS.items()}


def test_the_command_line_offers_every_precision_and_target():
    assert get_args(options.Precision) == get_args(plan.Precision)
    assert set(get_args(options.Target)) == set(compiler.TARGETS)


def test_the_version_is_printed(capsys):
    assert (cli.run(["--version"]), capsys.readouterr().out) == (0, f"edgekit {edgekit.__version__}\n")


def test_the_reference_page_is_current():
    page = reference_page.PAGE.read_text(encoding="utf-8")
    assert page == reference_page.refreshed(page), "run: python -m scripts.reference_page"
