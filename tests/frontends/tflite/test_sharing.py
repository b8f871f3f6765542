"""Signatures that share a variable."""

import numpy as np
import pytest

from edgekit.conversion import convert, load
from edgekit.reference import Interpreter
from tests.frontends.tflite.signatures import INITIAL, save_signatures, turns

MODELS = [
    (("add", "read"), None),
    (("read", "write"), None),
    (("add", "clear", "apart", "read"), None),
    (("read", "loop"), None),
    (("add", "read"), ["add"]),
    (("write", "read", "add"), []),
]


@pytest.mark.parametrize(("kinds", "initializing"), MODELS)
def test_signatures_see_each_others_writes_as_in_litert(tmp_path, kinds, initializing):
    source = convert(path := save_signatures(tmp_path, *kinds, initializing=initializing))
    source.save(tmp_path / "model.ekm")
    model, state, oracle = load(tmp_path / "model.ekm"), {}, source.source.oracle(source.entry())
    for kind, feed, expected in turns(path, kinds):
        np.testing.assert_allclose(Interpreter(model.entry(kind).graph, state).run(feed)["y"], expected, rtol=1e-6)
        np.testing.assert_array_equal(oracle.run(feed, kind)["y"], expected)


def test_a_variable_that_no_signature_assigns_is_a_constant(tmp_path):
    model = convert(save_signatures(tmp_path, "read", "apart"))
    assert not any(entry.graph.states for entry in model.contents.entries)
    assert Interpreter(model.entry("read").graph).run({"x": np.ones(3)})["y"].tolist() == INITIAL


def test_a_signature_has_no_state_for_a_variable_that_it_leaves_alone(tmp_path):
    model = convert(save_signatures(tmp_path, "add", "apart"))
    assert [len(entry.graph.states) for entry in model.contents.entries] == [1, 0]
    assert not model.shared_variables
