"""Which differences fail, and as what kind of fault."""

import numpy as np
import pytest

from edgekit.conversion import convert
from edgekit.verification import verify
from edgekit.verification.running.reference import Reference
from tests.verification.networks import chain, network, normal


def verdict(model, device, **options):
    (result,) = verify(model, [device], **options).results
    return result


def test_a_layer_past_the_range_of_half_is_named(tmp_path, local_device):
    result = verdict(chain(tmp_path, 1, 1e3, 1e3, 1e-3, 1e-3), local_device, precision="fp16")
    assert (result.passed, result.fault.kind, result.first_bad_layer["nodes"]) == (False, "overflow", ["c2", "r2"])


def test_a_layer_below_the_range_of_half_is_named(tmp_path, local_device):
    result = verdict(chain(tmp_path, 1, 1e-3, 1e-3, 1e-2, 1e4, 1e4), local_device, precision="fp16")
    assert (result.passed, result.fault.kind) == (False, "underflow")
    assert result.fault.nodes[0] in ("c2", "c3")


CANCELLING = """(float[8,32] x) => (float[8,32] y) {
    wide = MatMul(x, w) lifted = Add(wide, lift) y = LayerNormalization(lifted, ones)
}"""


@pytest.fixture
def cancelling(tmp_path):
    return network(tmp_path, CANCELLING, w=normal(32, 32, scale=0.2), lift=3000.0, ones=np.ones(32, np.float32))


def test_rounding_that_ruins_a_half_result_is_drift(cancelling, local_device):
    result = verdict(cancelling, local_device, precision="fp16")
    assert (result.passed, result.fault.kind, result.fault.nodes) == (False, "drift", ("y",))


def test_float_rounding_that_a_model_magnifies_is_no_false_alarm(cancelling, local_device):
    result = verdict(cancelling, local_device)
    assert result.passed
    assert result.outputs[0].relative_error > 1e-4
    assert "magnifies" in result.outputs[0].note


def test_float_rounding_is_excused_only_as_far_as_the_engines_on_the_host_differ(cancelling):
    reference, inputs = Reference(cancelling, cancelling.entry()), {"x": normal(8, 32)}
    case, port = reference.case(inputs), reference.ports["y"]
    for apart, share in [(0, 5e-3), (2e-3, 2e-2), (1e-1, 5e-2)]:
        case.expected = {"y": case.exact[port.value] * (1 + apart)}
        assert case.magnified(port).share == pytest.approx(share, rel=0.01)


MASKED = """(float[4,16] x, float[4,16] mask) => (float[4,16] y) {
    hidden = Sub(one, mask) bias = Mul(hidden, lowest) scores = MatMul(x, w) sum = Add(scores, bias) y = Softmax(sum)
}"""


def test_a_mask_may_become_minus_infinity_until_that_does_harm(tmp_path, local_device):
    model = network(tmp_path, MASKED, one=1.0, lowest=-1e9, w=normal(16, 16, scale=0.3))
    assert verdict(model, local_device, precision="fp16").passed
    all_hidden = {"x": normal(4, 16), "mask": np.zeros((4, 16), np.float32)}
    result = verdict(model, local_device, precision="fp16", inputs=[all_hidden])
    assert (result.passed, result.fault.kind) == (False, "overflow")


def test_nan_passes_only_where_the_reference_has_it(tmp_path, local_device):
    model = network(tmp_path, "(float[32] x) => (float[32] y) { y = Sqrt(x) }")
    report = verify(model, [local_device], inputs=[normal(32)])
    assert report.passed
    assert "NaN or infinity" in report.warnings[0]


CHOICES = {
    "argmax": "(int64[64,1] y) { s = MatMul(x, w) y = ArgMax<axis=1>(s) }",
    "top_k": "(float[64,4,8] y) { s = MatMul(x, w) best, at = TopK(s, four) y = Gather(table, at) }",
    "suppression": """(int64[N,3] y) {
        s = MatMul(x, w) scores = Reshape(s, shape) y = NonMaxSuppression(boxes, scores, four, overlap)
    }""",
}


@pytest.mark.parametrize("choice", CHOICES)
def test_a_near_tie_may_go_either_way(tmp_path, local_device, choice):
    nearly_equal_columns = normal(16, 1) + normal(16, 32, scale=1e-4)
    corners = np.abs(normal(1, 32, 2, scale=3))
    constants = {"four": [4], "table": normal(32, 8), "shape": [1, 64, 32], "overlap": 0.3}
    boxes = np.concatenate([corners, corners + 2], axis=2)
    model = network(
        tmp_path, f"(float[64,16] x) => {CHOICES[choice]}", w=nearly_equal_columns, boxes=boxes, **constants
    )
    result = verdict(model, local_device, precision="fp16")
    assert result.passed
    assert "near tie" in result.outputs[0].note
    assert not verdict(model, local_device, precision="fp16", atol=1e-3).passed


def test_random_numbers_are_judged_by_value_against_the_interpreter(tmp_path, local_device):
    text = "(float[64,64] x) => (float[64,64] y) { noise = RandomNormalLike<scale=2.0>(x) y = Add(x, noise) }"
    result = verdict(network(tmp_path, text), local_device)
    assert (result.passed, result.reference, bool(result.layers)) == (True, "onnxruntime", True)
    assert result.outputs[0].relative_error < 1e-5


def test_a_quantised_model_is_judged_layer_by_layer(fetch_model, local_device):
    result = verdict(convert(fetch_model("kws_ref_model.tflite")), local_device)
    assert (result.passed, result.reference) == (True, "litert")
    assert len(result.layers) > 8
