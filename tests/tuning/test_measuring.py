import json

import numpy as np
import pytest

from edgekit.conversion import convert
from edgekit.deployment import deploy
from edgekit.tuning import benchmark, profile

INPUTS = {"image": np.zeros((1, 1, 8, 8), np.float32)}


@pytest.fixture(scope="module")
def predictor():
    with deploy(convert("example"), "native") as deployed:
        yield deployed


def test_a_benchmark_splits_the_latency_into_compute_and_transfer(predictor):
    result = benchmark(predictor, INPUTS, runs=3)
    assert 0 < result.compute_s <= result.median_s <= result.p90_s
    assert result.compute_s + result.transfer_s == pytest.approx(result.median_s)
    assert result.dispatches == len(predictor.loaded.plan.dispatches)


def test_a_profile_has_every_layer_and_its_trace_lays_them_end_to_end(predictor):
    predictor.predict(INPUTS)
    result = profile(predictor.loaded)
    assert [each.sources for each in result.layers] == [
        each.sources for each in predictor.loaded.plan.layers if each.stop > each.start
    ]
    assert min(result.peak_gflops, result.peak_gigabytes_per_s) > 0
    events = json.loads(json.dumps(result.trace(), allow_nan=False))["traceEvents"]
    assert {each["ph"] for each in events} == {"X"}
    assert [each["ts"] for each in events[1:]] == pytest.approx([each["ts"] + each["dur"] for each in events[:-1]])
