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


@pytest.mark.parametrize("inputs", [None, [{"x": np.float32([1, 2, 4])}]], ids=["generated", "given"])
def test_a_plan_that_ignores_the_other_signatures_writes_fails(tmp_path, local_device, inputs):
    exported = edgekit.export(save_signatures(tmp_path, "add", "read"), tmp_path / "app.ekm")
    add, read = exported.contents.entries
    stored = read.plans[-1]
    memories = tuple(replace(each, name="own") if each.name else each for each in stored.plan.memories)
    apart = replace(read, plans=(replace(stored, plan=replace(stored.plan, memories=memories)),))
    assert verify(exported, [local_device], inputs=inputs).passed
    report = verify(exported.with_entries([add, apart]), [local_device], inputs=inputs)
    assert {each.entry: each.fault and each.fault.kind for each in report.results} == {"add": None, "read": "memory"}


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
