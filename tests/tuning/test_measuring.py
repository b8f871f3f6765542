import json
from types import SimpleNamespace

import numpy as np
import pytest

from edgekit.conversion import convert
from edgekit.deployment import deploy
from edgekit.tuning import benchmark, profile
from edgekit.tuning.layer_times import LayerTime, Profile

INPUTS = {"image": np.zeros((1, 1, 8, 8), np.float32)}


@pytest.fixture(scope="module")
def predictor():
    with deploy(convert("example"), "native") as deployed:
        yield deployed


def test_a_benchmark_splits_the_latency_into_compute_and_transfer(predictor, monkeypatch):
    """On scripted clocks. The first prediction and the two that warm up are far slower, and must not count."""
    host_s, device_s = [900, 500, 400, 12, 10, 30, 14, 20], [300, 200, 9, 3, 4, 8, 5]
    readings = iter([reading for seconds in host_s for reading in (1000, 1000 + seconds)])
    monkeypatch.setattr("edgekit.tuning.timing.time", SimpleNamespace(perf_counter=readings.__next__))
    monkeypatch.setattr(predictor.loaded.session, "time", iter(device_s).__next__)
    result = benchmark(predictor, INPUTS, runs=5)
    assert (result.first_s, result.median_s, result.p90_s) == (900, 14, pytest.approx(26))
    assert (result.compute_s, result.transfer_s) == (5, 9)


def test_a_profile_has_every_layer(predictor):
    predictor.predict(INPUTS)
    result = profile(predictor.loaded)
    assert [each.sources for each in result.layers] == [
        each.sources for each in predictor.loaded.plan.layers if each.stop > each.start
    ]
    assert min(result.peak_gflops, result.peak_gigabytes_per_s) > 0
    assert all(each.seconds > 0 for each in result.layers)


def test_a_trace_lays_the_layers_end_to_end_in_microseconds():
    layers = [LayerTime(("conv", "relu"), "tiled", 0.002, 3, 4), LayerTime((), "copy", 0.0005, 0, 8)]
    events = json.loads(json.dumps(Profile((*layers, layers[0]), 10, 10).trace(), allow_nan=False))["traceEvents"]
    assert [(each["name"], each["ph"], round(each["ts"]), round(each["dur"])) for each in events] == [
        ("conv", "X", 0, 2000),
        ("copy", "X", 2000, 500),
        ("conv", "X", 2500, 2000),
    ]
