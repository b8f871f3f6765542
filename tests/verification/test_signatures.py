"""Signatures that share a variable, on a device."""

from dataclasses import replace

import numpy as np
import pytest

import edgekit
from edgekit.conversion import convert, load
from edgekit.verification import verify
from tests.frontends.tflite.signatures import save_signatures, turns

pytestmark = pytest.mark.filterwarnings("ignore:the model keeps state")

KINDS = ("read", "add", "apart", "loop", "write", "clear")


@pytest.mark.parametrize("device", ["local", "native"])
def test_a_predictor_gives_litert_s_results_and_verify_agrees(tmp_path, device):
    path = save_signatures(tmp_path, *KINDS)
    with edgekit.deploy(path, device) as predictor:
        for kind, feed, expected in turns(path, KINDS[::-1]):
            np.testing.assert_allclose(predictor.predict(feed, entry=kind)["y"], expected, rtol=1e-6)
    report = verify(convert(path), [device])
    assert report.passed, str(report)
    assert {result.entry: result.reference for result in report.results} == dict.fromkeys(KINDS, "litert")


def test_a_variable_without_an_initialiser_is_written_before_it_is_read(tmp_path, local_device):
    report = verify(convert(save_signatures(tmp_path, "read", "write", initializing=[])), [local_device])
    assert (report.passed, {result.reference for result in report.results}) == (True, {"litert"})


def test_without_the_source_the_interpreter_shares_the_variable(tmp_path, local_device):
    convert(save_signatures(tmp_path, "add", "read")).save(tmp_path / "model.ekm")
    report = verify(load(tmp_path / "model.ekm"), [local_device])
    assert (report.passed, {result.reference for result in report.results}) == (True, {"interpreter"})


@pytest.mark.parametrize(
    ("kinds", "apart", "inputs"),
    [
        (("add", "read"), "read", None),
        (("add", "read"), "read", [{"x": np.float32([1, 2, 4])}]),
        (("write", "clear", "read"), "write", None),  # the next in turn overwrites what it wrote
    ],
)
def test_a_plan_with_a_variable_of_its_own_fails_at_the_reader(tmp_path, local_device, kinds, apart, inputs):
    exported = edgekit.export(save_signatures(tmp_path, *kinds), tmp_path / "app.ekm")
    stored = exported.entry(apart).plans[-1]
    memories = tuple(replace(each, name="own") if each.name else each for each in stored.plan.memories)
    faulty = replace(exported.entry(apart), plans=(replace(stored, plan=replace(stored.plan, memories=memories)),))
    entries = [faulty if each.name == apart else each for each in exported.contents.entries]
    assert verify(exported, [local_device], inputs=inputs).passed
    report = verify(exported.with_entries(entries), [local_device], inputs=inputs)
    assert {each.entry: each.fault.kind for each in report.results if each.fault} == {"read": "memory"}


def test_a_signature_without_outputs_is_checked_by_what_it_writes(tmp_path, local_device):
    report = verify(convert(save_signatures(tmp_path, "add", "reset")), [local_device])
    assert [(each.entry, each.passed, len(each.outputs)) for each in report.results] == [
        ("add", True, 1),
        ("reset", True, 0),
    ]


def test_a_graph_that_has_lost_the_variables_name_fails(tmp_path, local_device):
    """As in a file that an earlier release converted."""
    model = convert(save_signatures(tmp_path, "add", "read"))
    add, read = model.contents.entries
    states = tuple(replace(each, name="") for each in read.graph.states)
    unnamed = model.with_entries([add, replace(read, graph=replace(read.graph, states=states))])
    assert [each.passed for each in verify(unnamed, [local_device]).results] == [True, False]


def test_auto_keeps_in_float_what_meets_a_shared_variable(tmp_path):
    path, inputs = save_signatures(tmp_path, "add", "read"), [{"x": np.float32([300, 200, 100])}] * 4
    assert edgekit.verify(path, precision="auto", inputs=inputs).passed
