"""What half cannot hold is right in plain fp16, on inputs that no calibration has seen."""

import numpy as np
import onnxruntime
import pytest

import edgekit
from edgekit.compiler.precision import float_values
from tests.verification.networks import RESIDUAL, RESIDUAL_WEIGHTS, network, normal, write

LATE = np.arange(4101, 4109)
FREQUENCIES = np.float32(1e4 ** -(np.arange(16) / 16))
PADDING = np.float32(np.arange(16) < np.array([[0], [1], [9], [16]]))
SCORES = "s = MatMul(x, w) "
CASES = {
    "rotary angles": (
        """(int64[8,1] at) => (float[8,32] y) {
            p = Cast<to=1>(at) a = MatMul(p, f) angle = Concat<axis=1>(a, a) y = Cos(angle) }""",
        {"at": LATE[:, None]},
        {"f": FREQUENCIES[None]},
    ),
    "Fourier features of floats": (
        "(float[8,16] x) => (float[8,16] y) { a = MatMul(x, w) s = Sin(a) c = Cos(a) y = MatMul(s, w) }",
        {"x": normal(8, 16, scale=1000)},
        {"w": normal(16, 16)},
    ),
    "positions counted from a mask": (
        """(bool[1,5000] kept) => (float[1,4999] y) {
            ones = Cast<to=1>(kept) at = CumSum(ones, one)
            a = Slice(at, first, end, axis) b = Slice(at, zero, last, axis) y = Sub(a, b) }""",
        {"kept": np.ones((1, 5000), bool)},
        {"one": 1, "first": [1], "end": [5000], "zero": [0], "last": [4999], "axis": [1]},
    ),
    "ids that arrive as floats": (
        """(float[8] x) => (float[8,4] y, float[1] top) {
            id = Abs(x) top = ReduceMax(id) at = Cast<to=7>(id) y = Gather(table, at) }""",
        {"x": np.float32(LATE)},
        {"table": normal(5000, 4)},
    ),
    "sampling coordinates": (
        """(float[1,1,2,4000] picture, float[1,8,3] base) => (float[1,1,1,8] y) {
            flat = MatMul(base, theta) grid = Reshape(flat, shape) y = GridSample(picture, grid) }""",
        {"picture": normal(1, 1, 2, 4000), "base": normal(1, 8, 3, scale=0.3)},
        {"theta": np.float32([[0.9001, 0], [0.1003, 0.1], [0.2, 0.1]]), "shape": [1, 1, 8, 2]},
    ),
    "angles from a convolution": (
        "(int64[1,1,8] at) => (float[1,16,8] y) { p = Cast<to=1>(at) a = Conv(p, f) y = Sin(a) }",
        {"at": LATE.reshape(1, 1, 8)},
        {"f": FREQUENCIES.reshape(16, 1, 1)},
    ),
    "a table of ids": (
        "(int64[3] at) => (float[3] y) { id = Gather(ids, at) y = Sub(id, first) }",
        {"at": np.array([1, 3, 6])},
        {"ids": np.float32(LATE), "first": 4101.0},
    ),
    "scores behind a softmax": (
        "(float[200,16] x) => (int64[200,1] y) { s = Gemm(x, w, b) p = Softmax(s) y = ArgMax<axis=1>(p) }",
        {"x": normal(200, 16)},
        {"w": np.eye(16, dtype=np.float32), "b": np.full(16, 1000, np.float32)},
    ),
    "a mask that is pooled": (
        f"""(float[4,1,16] x, float[4,1,32] mask) => (float[4,1,16] y) {{
            {SCORES} kept = MaxPool<kernel_shape=[2], strides=[2]>(mask)
            off = Sub(one, kept) bias = Mul(off, low) sum = Add(s, bias) y = Softmax(sum) }}""",
        {"x": normal(4, 1, 16), "mask": PADDING.repeat(2, axis=1)[:, None]},
        {"w": normal(16, 16, scale=0.3), "one": 1.0, "low": -1e9},
    ),
    "a mask that is computed": (
        f"""(float[4,16] x, float[4,16] mask) => (float[4,16] y) {{
            {SCORES} off = Sub(mask, one) bias = Mul(off, huge) sum = Add(s, bias) y = Softmax(sum) }}""",
        {"x": normal(4, 16), "mask": PADDING},
        {"w": normal(16, 16, scale=0.3), "one": 1.0, "huge": 1e4},
    ),
    "a mask that is given": (
        f"(float[4,16] x, float[4,16] mask) => (float[4,16] y) {{ {SCORES} sum = Add(s, mask) y = Softmax(sum) }}",
        {"x": normal(4, 16), "mask": (PADDING - 1) * np.float32(1e9)},
        {"w": normal(16, 16, scale=0.3)},
    ),
    "a mask that is filled in": (
        f"(float[4,16] x, bool[4,16] mask) => (float[4,16] y) {{ {SCORES} m = Where(mask, s, low) y = Softmax(m) }}",
        {"x": normal(4, 16), "mask": PADDING > 0},
        {"w": normal(16, 16, scale=0.3), "low": np.finfo(np.float32).min},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_it_is_right_in_half(tmp_path, case):
    text, inputs, constants = CASES[case]
    path = write(tmp_path / "m.onnx", text, **constants)
    expected = onnxruntime.InferenceSession(path).run(["y"], inputs)[0]
    with edgekit.deploy(path, precision="fp16") as predictor:
        np.testing.assert_allclose(predictor.predict(inputs)["y"], expected, rtol=0, atol=5e-3 * np.abs(expected).max())


def test_a_plain_network_keeps_nothing_in_float(tmp_path):
    assert float_values(network(tmp_path, RESIDUAL, **RESIDUAL_WEIGHTS).entry().graph) == set()
