import numpy as np
import pytest

import edgekit
from edgekit.conversion import load
from edgekit.verification import calibrate, verify
from tests.verification.networks import chain, network, normal, write


def test_a_tame_network_stays_in_half(residual):
    calibration = calibrate(residual)
    assert (calibration.kept, calibration.model.entry().float_values) == ((), frozenset())
    assert "generated inputs" in calibration.warnings[0]


def test_auto_keeps_only_what_overflows_and_then_passes(tmp_path):
    report = edgekit.verify(chain(tmp_path, 1, 1, 1, 1e2, 1e4, 1e-3, 1e-3, 1, 1, 1), precision="auto")
    assert report.passed
    assert ("r4",) in [each.nodes for each in report.calibration.kept if "half ends at 65504" in each.reason]
    assert report.calibration.half_fraction >= 0.7


def test_a_tensor_whose_rounding_matters_is_found_among_harmless_ones(tmp_path):
    text = """(float[8,32] x) => (float[8,32] y) {
        a = MatMul(x, w) b = MatMul(a, w) c = MatMul(b, w) lifted = Add(c, lift)
        normal = LayerNormalization(lifted, ones) d = MatMul(normal, w) y = MatMul(d, w)
    }"""
    model = network(tmp_path, text, w=normal(32, 32, scale=0.18), lift=500.0, ones=np.ones(32, np.float32))
    calibration = calibrate(model, [normal(8, 32, seed=seed) for seed in range(6)])
    assert ([each.nodes for each in calibration.kept], calibration.warnings) == ([("lifted",)], ())
    calibration.model.save(tmp_path / "calibrated.ekm")
    report = edgekit.verify(load(tmp_path / "calibrated.ekm"), precision="auto")
    assert (report.passed, report.calibration) == (True, None)


def test_ranges_are_measured_on_every_input(tmp_path):
    inputs = [normal(1, 8, 12, 12, scale=1e5 if seed == 17 else 1, seed=seed) for seed in range(30)]
    assert ("r0",) in [each.nodes for each in calibrate(chain(tmp_path, 1, 1), inputs).kept]


SHIFTED = """(float[1,32] x) => (float[1,10] y) { a = MatMul(x, w) n = LayerNormalization(a, ones) y = MatMul(n, v) }"""


@pytest.mark.parametrize("position", [0, 17, 29])
def test_verify_and_export_make_one_choice_on_all_the_inputs(tmp_path, position):
    blur = (np.eye(32) + np.roll(np.eye(32), 1, axis=0)).astype(np.float32) / 2
    path = write(tmp_path / "m.onnx", SHIFTED, w=blur, ones=np.ones(32, np.float32), v=normal(32, 10))
    sets = [normal(1, 32, seed=seed) + np.float32(1000 * (seed == position)) for seed in range(30)]
    report = edgekit.verify(path, inputs=iter(sets), precision="auto")
    exported = edgekit.export(path, tmp_path / "app.ekm", calibration=iter(sets))
    assert (report.passed, [each.nodes for each in report.calibration.kept]) == (True, [("a",)])
    assert exported.entry().float_values == report.calibration.model.entry().float_values
    assert edgekit.verify(tmp_path / "app.ekm", reference=path, inputs=sets).passed


def test_a_stored_choice_needs_real_inputs(tmp_path):
    with pytest.raises(edgekit.UsageError, match="--calibrate"):
        edgekit.export("example", tmp_path / "app.ekm", precision="auto")
    assert not (tmp_path / "app.ekm").exists()


def test_error_that_state_adds_up_is_seen(tmp_path, local_device):
    text = """(float[1,16] x, float[1,16] h) => (float[1,16] y, float[1,16] next) {
        turned = MatMul(h, w) next = Add(turned, x) y = Sin(next)
    }"""
    rotation = np.linalg.qr(normal(16, 16))[0].astype(np.float32)
    model = edgekit.convert(write(tmp_path / "m.onnx", text, w=rotation), state={"next": "h"})
    sequence = [{"x": normal(1, 16, scale=10 * (step == 0))} for step in range(60)]
    assert not verify(model, [local_device], inputs=sequence, precision="fp16").passed
    assert edgekit.verify(model, inputs=sequence, precision="auto").passed
