import numpy as np

from edgekit.conversion import load
from edgekit.verification import calibrate, verify
from tests.verification.networks import chain, network, normal


def test_a_tame_network_stays_in_half(residual):
    calibration = calibrate(residual)
    assert (calibration.kept, calibration.model.entry().float_values) == ((), frozenset())
    assert "generated inputs" in calibration.warnings[0]


def test_auto_keeps_only_what_overflows_and_then_passes(tmp_path, local_device):
    report = verify(chain(tmp_path, 1, 1, 1, 1e2, 1e4, 1e-3, 1e-3, 1, 1, 1), [local_device], precision="auto")
    assert report.passed
    assert ("r4",) in [each.nodes for each in report.calibration.kept if "half ends at 65504" in each.reason]
    assert report.calibration.half_fraction >= 0.7


def test_a_tensor_whose_rounding_matters_is_found_among_harmless_ones(tmp_path, local_device):
    text = """(float[8,32] x) => (float[8,32] y) {
        a = MatMul(x, w) b = MatMul(a, w) c = MatMul(b, w) lifted = Add(c, lift)
        normal = LayerNormalization(lifted, ones) d = MatMul(normal, w) y = MatMul(d, w)
    }"""
    model = network(tmp_path, text, w=normal(32, 32, scale=0.18), lift=500.0, ones=np.ones(32, np.float32))
    calibration = calibrate(model, [normal(8, 32, seed=seed) for seed in range(6)])
    assert ([each.nodes for each in calibration.kept], calibration.warnings) == ([("lifted",)], ())
    calibration.model.save(tmp_path / "calibrated.ekm")
    report = verify(load(tmp_path / "calibrated.ekm"), [local_device], precision="auto")
    assert (report.passed, report.calibration) == (True, None)


def test_ranges_are_measured_on_every_input(tmp_path):
    inputs = [normal(1, 8, 12, 12, scale=1e5 if seed == 17 else 1, seed=seed) for seed in range(30)]
    assert ("r0",) in [each.nodes for each in calibrate(chain(tmp_path, 1, 1), inputs).kept]
