"""An oracle in a process of its own, with LiteRT inside."""

import numpy as np
import psutil
import pytest

from edgekit.errors import ModelError, UsageError
from edgekit.oracles.isolated import IsolatedOracle
from tests.frontends.tflite.models import Subgraph, Tensor, floats, given, operator, quantized, save, variable

LITERT = "edgekit.oracles.tflite:LiteRtOracle"


def test_it_runs_traces_and_resets_the_oracle_inside(tmp_path):
    inputs = given([[1.0]], name="x"), [[1.0]], [[1.0]], [0.0], variable(1, 1)
    path = save(tmp_path, Subgraph([operator("RNN", *inputs, out=Tensor(name="count"), fusedActivationFunction=0)]))
    oracle, feed = IsolatedOracle(LITERT, path), {"x": inputs[0].data}
    results = [oracle.run(feed), oracle.trace(feed, ["count"]), oracle.run(feed)]
    oracle.reset()
    assert [each["count"].item() for each in (*results, oracle.run(feed))] == [1, 2, 2, 1]
    assert oracle.name == "litert"


def test_an_expected_error_arrives_as_it_is(tmp_path):
    with pytest.raises(UsageError, match="the model has no tensor 'absent'"):
        IsolatedOracle(LITERT, save(tmp_path, Subgraph([operator("NEG", floats(2))])), outputs=["absent"])


def test_an_abort_of_the_runtime_is_a_model_error(tmp_path):
    """LiteRT's integer kernel asserts that an addition's output scale is not far below its inputs'."""
    main = Subgraph([operator("ADD", quantized(4), quantized(4, seed=1), out=Tensor("int8", scale=1e-12))])
    oracle = IsolatedOracle("tests.frontends.tflite.models:IntegerKernels", save(tmp_path, main))
    for _ in range(2):
        with pytest.raises(ModelError, match=r"the reference runtime crashed on .*model.tflite with signal"):
            oracle.run(main.feed)


def test_the_process_ends_with_the_oracle(tmp_path):
    main, before = Subgraph([operator("NEG", floats(2))]), set(psutil.Process().children())
    oracle = IsolatedOracle(LITERT, save(tmp_path, main))
    np.testing.assert_array_equal(oracle.run(main.feed)["t1"], -main.feed["t0"])
    (child,) = set(psutil.Process().children()) - before
    del oracle
    assert not child.is_running()
