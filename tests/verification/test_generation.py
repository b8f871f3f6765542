import numpy as np
import pytest

from edgekit.verification import generate_inputs
from tests.verification.networks import network, normal


def drawn(folder, text, name="x", **constants):
    graph = network(folder, text, **constants).entry().graph
    return np.stack([inputs[name] for inputs in generate_inputs(graph)])


def test_floats_have_both_signs_and_follow_the_seed(residual):
    first, again, other = ([x["x"] for x in generate_inputs(residual.entry().graph, seed)] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert len({array.tobytes() for array in first + other}) == 6
    assert all(array.dtype == np.float32 and array.min() < -0.5 and array.max() > 0.5 for array in first)


@pytest.mark.parametrize(
    ("text", "low", "high"),
    [
        ("(int64[4,99] x) => (float[4,99,2] y) { y = Gather(table, x) }", 0, 6),
        ("(int64[4,99] x) => (float[4,99,2] y) { at = Add(x, two) y = Gather(table, at) }", 0, 4),
        ("(float[4,99] x) => (float[4,99,2] y) { at = Cast<to=7>(x) y = Gather(table, at) }", 0, 6),
        ("(int64[99,2] x) => (float[99] y) { y = GatherND(table, x) }", 0, 1),
        ("(int64[99,1] x) => (bool[99,5] y) { y = Less(positions, x) }", 1, 5),
        ("(uint8[1,64,64,3] x) => (float[1,64,64,3] y) { y = Cast<to=1>(x) }", 0, 255),
        ("(int32[9,9] a, int32[9,9] x) => (int32[9,9] y) { y = Div(a, x) }", 1, 9),
    ],
)
def test_whole_numbers_cover_the_range_that_their_use_allows(tmp_path, text, low, high):
    x = drawn(tmp_path, text, table=normal(7, 2), two=2, positions=np.arange(5))
    assert np.array_equal(np.unique(x), np.arange(low, high + 1))


@pytest.mark.parametrize("name", ["attention_mask", "x"])
def test_a_mask_is_ones_and_then_zeros(tmp_path, name):
    text = f"(int64[8,20] {name}) => (float[8,20] y) {{ kept = Cast<to=1>({name}) y = Sub(one, kept) }}"
    mask = drawn(tmp_path, text, name, one=1.0)
    assert set(mask.flat) == {0, 1}
    assert mask[..., 0].all()
    assert (np.diff(mask) <= 0).all()


@pytest.mark.parametrize(("function", "check"), [("Log", np.log), ("Acos", np.arccos), ("Acosh", np.arccosh)])
def test_floats_stay_within_a_functions_domain(tmp_path, function, check):
    assert np.isfinite(check(drawn(tmp_path, f"(float[500] x) => (float[500] y) {{ y = {function}(x) }}"))).all()


def test_a_model_that_scales_pixels_gets_pixels(tmp_path):
    x = drawn(tmp_path, "(float[1,3,32,32] x) => (float[1,3,32,32] y) { s = Div(x, full) y = Tanh(s) }", full=255.0)
    assert 0 <= x.min() < 5
    assert 250 < x.max() <= 255
