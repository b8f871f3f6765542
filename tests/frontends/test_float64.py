"""What folds at conversion from float64 or int64 constants is exact. Expected values are Python's own arithmetic."""

import math

import numpy as np
import pytest

from edgekit import reference
from tests.frontends.onnx.harness import normal, one_node, text_case, whole
from tests.frontends.tflite import models as tflite

ODD = 2**24 + 1
"""The first integer that float32 lacks."""
HUGE = 2**60 + 1


def folded(case):
    (port,) = case.imported().outputs
    return port.value.data.tolist()


@pytest.mark.parametrize(
    ("constants", "body", "expected"),
    [
        (f"int64 n = {{{ODD}}}", "wide = Cast<to = 11>(n) z = Identity(wide)", ODD),
        (f"double a = {{{ODD}}}, double b = {{{ODD - 1}}}", "z = Sub(a, b)", 1),
        ("double n = {100}, double ratio = {0.29}", "size = Mul(n, ratio) z = Floor(size)", math.floor(100 * 0.29)),
        (f"double a = {{{ODD}}}", "narrow = Cast<to = 1>(a) z = Cast<to = 11>(narrow)", ODD - 1),
        (f"int64 n = {{{ODD}}}", "narrow = Cast<to = 1>(n) z = Cast<to = 11>(narrow)", ODD - 1),
        (f"double a = {{{ODD}}}, double b = {{{ODD - 1}}}", "z = Greater(a, b)", 1),
        (f"int64 n = {{{ODD}}}, double one = {{1}}", "wide = CastLike(n, one) z = Mul(wide, one)", ODD),
        (f"double[2] v = {{{ODD}, 2}}", "z = ReduceSum<keepdims = 0>(v)", ODD + 2),
        (f"double[2] v = {{{ODD}, 2}}, int64 at = {{0}}", "both = Concat<axis = 0>(v, v) z = Gather(both, at)", ODD),
        (f"double[2] v = {{{ODD}, 1}}", "z = MatMul(v, v)", ODD**2 + 1),
        ("double a = {1e60}, double b = {1e57}", "q = Div(a, b) z = Round(q)", 1000),
        (f"double a = {{{ODD}}}, int64 two = {{2}}", "z = Pow(a, two)", ODD**2),
        (
            f"double a = {{{ODD}}}, double b = {{{ODD + 3}}}, double step = {{1}}",
            "all = Range(a, b, step) z = ReduceSum<keepdims = 0>(all)",
            3 * ODD + 3,
        ),
        (
            "int64[1] shape = {3}",
            f"all = ConstantOfShape<value = double[1] {{{ODD}}}>(shape) z = ReduceMax<keepdims = 0>(all)",
            ODD,
        ),
    ],
)
def test_float64_constants_fold_in_float64(constants, body, expected):
    assert folded(text_case(f"g () => (int64 y) <{constants}> {{ {body} y = Cast<to = 7>(z) }}")) == expected


@pytest.mark.parametrize(
    ("operator", "operands", "attributes", "expected"),
    [
        ("Add", ([HUGE], [2]), {}, [HUGE + 2]),
        ("Div", ([-HUGE], [3]), {}, [-(HUGE // 3)]),
        ("Mod", ([HUGE], [1000]), {}, [HUGE % 1000]),
        ("Pow", ([3], [39]), {}, [3**39]),
        ("MatMul", ([[HUGE, 1]], [[1], [2]]), {}, [[HUGE + 2]]),
        ("Gemm", ([[HUGE]], [[1]], [2]), {}, [[HUGE + 2]]),
        ("Einsum", ([HUGE, 1], [1, 2]), {"equation": "i,i->"}, HUGE + 2),
        ("ReduceMean", ([HUGE, HUGE + 2],), {}, [HUGE + 1]),
        ("ReduceL1", ([HUGE, -2],), {}, [HUGE + 2]),
        ("ReduceProd", ([ODD, ODD],), {}, [ODD**2]),
        ("ReduceSumSquare", ([ODD],), {}, [ODD**2]),
        ("ReduceL2", ([ODD],), {}, [ODD]),
        ("CumSum", ([HUGE, 2], 0), {}, [HUGE, HUGE + 2]),
        ("Clip", ([HUGE + 5], 0, HUGE), {}, [HUGE]),
        ("Pad", ([1], [0, 1], HUGE), {}, [1, HUGE]),
        ("Range", (0, HUGE, HUGE - 1), {}, [0, HUGE - 1]),
        ("OneHot", ([1], 2, [HUGE, HUGE + 2]), {}, [[HUGE, HUGE + 2]]),
    ],
)
def test_int64_constants_fold_in_int64(operator, operands, attributes, expected):
    assert folded(one_node(operator, *map(np.int64, operands), fed=0, **attributes)) == expected


def test_an_integer_to_a_float_power_is_computed_in_float64():
    assert folded(one_node("Pow", whole(ODD), np.float32(2), fed=0)) == [ODD**2]


def test_a_float64_constant_that_meets_data_is_float32_with_a_notice():
    case = text_case(
        "g (float[3] x) => (double[3] y) <double k = {0.1}> { w = Cast<to = 11>(x) y = Mul(w, k) }", x=normal(3)
    )
    graph = case.imported()
    assert graph.notices == ("float64 tensors are computed in float32",)
    np.testing.assert_allclose(reference.run(graph, case.inputs)["y"], 0.1 * normal(3), rtol=1e-6)


def test_a_tflite_integer_passes_through_float64_whole(tmp_path):
    widen = tflite.operator("CAST", np.int64([ODD]), out="float64")
    path = tflite.save(tmp_path, tflite.Subgraph([widen, tflite.operator("CAST", *widen.outputs, out="int64")]))
    assert tflite.import_for(path, {}).outputs[0].value.data.tolist() == [ODD]
