"""Classes, indices and flags that rounding changes on a real device."""

import numpy as np
import pytest

import edgekit
from edgekit.conversion import convert
from edgekit.deployment import deploy
from edgekit.verification import calibrate, verify
from scripts.glitches import GlitchingDevice
from tests.verification.networks import network, normal, write

CHOICES = {
    "argmax": "(int64[64,1] y) { s = MatMul(x, w) y = ArgMax<axis=1>(s) }",
    "top_k": "(float[64,4,8] y) { s = MatMul(x, w) best, at = TopK(s, four) y = Gather(table, at) }",
    "flag": """(float[64,16] y) {
        s = MatMul(x, w) a, b = Split<axis=1, num_outputs=2>(s) more = Greater(a, b) y = Cast<to=1>(more)
    }""",
    "suppression": """(int64[N,3] y) {
        s = MatMul(x, w) scores = Reshape(s, shape) y = NonMaxSuppression(boxes, scores, four, overlap)
    }""",
}


def chooser(folder, choice, weights):
    corners = np.abs(normal(1, 32, 2, scale=3))
    constants = {"four": [4], "table": normal(32, 8), "shape": [1, 64, 32], "overlap": 0.3}
    boxes = np.concatenate([corners, corners + 2], axis=2)
    return network(folder, f"(float[64,16] x) => {CHOICES[choice]}", w=weights, boxes=boxes, **constants)


@pytest.mark.parametrize("choice", CHOICES)
def test_a_tie_may_go_either_way_and_is_counted(tmp_path, local_device, choice):
    model, sets = chooser(tmp_path, choice, normal(16, 32)), [normal(64, 16, seed=seed) for seed in range(60)]
    report = verify(model, [local_device], inputs=sets, precision="fp16")
    assert report.passed, report
    assert f"{report.results[0].outputs[0].changed_choices} choice(s) changed at a tie" in str(report)
    assert not verify(model, [local_device], inputs=sets, precision="fp16", atol=1e-3).passed


@pytest.mark.parametrize("choice", CHOICES)
def test_a_tie_in_float_may_go_another_way_on_every_engine(tmp_path, local_device, choice):
    weights = normal(16, 32)
    weights[:, 16:20] = weights[:, :4] + normal(16, 4, scale=1e-7)
    report = verify(chooser(tmp_path, choice, weights), [local_device])
    assert report.passed, report


@pytest.mark.parametrize("choice", ["argmax", "top_k", "flag"])
def test_scores_that_half_cannot_tell_apart_are_no_tie(tmp_path, local_device, choice):
    model = chooser(tmp_path, choice, normal(16, 1) + normal(16, 32, scale=1e-4))
    (result,) = verify(model, [local_device], precision="fp16").results
    assert (result.passed, result.fault.kind) == (False, "drift")


@pytest.mark.parametrize("size", [1, 0.01])
def test_labels_of_clusters_far_from_zero_fail_in_half_and_are_right_in_auto(tmp_path, local_device, size):
    centres, labels = (20 + normal(16, 8, scale=0.2)) * np.float32(size), np.arange(200) % 16
    points = [centres[labels] + normal(200, 8, scale=0.01 * size)]
    text = """(float[200,8] x) => (int64[200] y) {
        d = Gemm<transB=1, alpha=-2.0>(x, c, n) y = ArgMin<axis=1, keepdims=0>(d)
    }"""
    model = network(tmp_path, text, c=centres, n=(centres**2).sum(axis=1))
    assert not verify(model, [local_device], inputs=points, precision="fp16").passed
    assert verify(calibrate(model, points).model, [local_device], inputs=points, precision="auto").passed
    with deploy(calibrate(model, points).model, local_device, precision="auto") as predictor:
        assert np.array_equal(predictor.predict(points[0])["y"], labels)


def test_a_quotient_that_is_whole_is_no_tie(tmp_path, local_device):
    def by_reciprocal(floors):
        floors[0] -= 1

    model = network(tmp_path, "(float[3] a, float[3] b) => (float[3] y) { q = Div(a, b) y = Floor(q) }")
    inputs = [{"a": np.float32([82, 7, 9]), "b": np.float32([41, 3, 2])}]
    assert verify(model, [local_device], inputs=inputs).passed
    assert not verify(model, [GlitchingDevice(local_device, 0, by_reciprocal, {})], inputs=inputs).passed


HEADS = {
    "items": "(float[200,16] y) { y = Gemm(x, w, b) }",
    "probabilities": "(float[200,16] y) { s = Gemm(x, w, b) y = Softmax(s) }",
    "tokens": "(float[1,200,16] y) { s = Gemm(x, w, b) y = Reshape(s, tokens) }",
    "pixels": "(float[1,16,10,20] y) { s = Gemm(x, w, b) t = Transpose(s) y = Reshape(t, pixels) }",
}


@pytest.mark.parametrize("head", HEADS)
def test_labels_that_a_reader_takes_from_scores_are_choices_too(tmp_path, head):
    weights = normal(16, 1, scale=10) + normal(16, 16, scale=0.005)
    shapes = {"tokens": [1, 200, 16], "pixels": [1, 16, 10, 20]}
    model = network(tmp_path, f"(float[200,16] x) => {HEADS[head]}", w=weights, b=np.full(16, 600, "f4"), **shapes)
    (output,) = edgekit.verify(model, inputs=normal(200, 16), precision="fp16").results[0].outputs
    assert (output.passed, "without a tie" in output.note) == (False, True)
    assert edgekit.verify(model, inputs=normal(200, 16), precision="auto").passed


@pytest.mark.parametrize("choice", ["y = ArgMax<axis=1>(a)", "more = Greater(a, half) y = Cast<to=7>(more)"])
def test_a_float16_model_may_choose_from_more_bits_than_it_shows(tmp_path, local_device, choice):
    text = f"(float16[256,64] x) => (int64[256,N] y) {{ m = MatMul(x, w) a = Tanh(m) {choice} }}"
    model = network(tmp_path, text, w=normal(64, 64, scale=0.2).astype("f2"), half=np.float16(0.5))
    report = verify(model, [local_device])
    assert report.passed, report


def test_a_tie_that_enters_the_state_does_not_fail_the_next_step(tmp_path, local_device):
    text = """(float[64,16] x, float[64,16] last) => (float[64,16] next, int64[64] y) {
        sum = Add(x, last) s = MatMul(sum, w) y = ArgMax<axis=1, keepdims=0>(s) next = Gather(table, y)
    }"""
    model = convert(write(tmp_path / "m.onnx", text, w=normal(16, 64), table=normal(64, 16)), state={"next": "last"})
    report = verify(model, [local_device], inputs=[normal(64, 16, seed=step) for step in range(120)], precision="fp16")
    assert report.passed, report
    assert report.results[0].outputs[1].changed_choices
