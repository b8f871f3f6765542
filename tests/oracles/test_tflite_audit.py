"""The reference computes a quantised layer as the file defines it, and says where LiteRT's integer kernels do not."""

from dataclasses import replace

import numpy as np
import pytest

import edgekit
from edgekit import reference
from edgekit.frontends.tflite.table import CONVERTERS
from edgekit.oracles.tflite import LiteRtOracle
from edgekit.oracles.tflite_audit import AuditedOracle
from tests.frontends.tflite.models import (
    IntegerKernels,
    Subgraph,
    Tensor,
    constant,
    given,
    import_for,
    operator,
    quantized,
    save,
)


def narrow_product():
    """Every product but zero is far above the output's range."""
    a = given(np.arange(64, dtype=np.uint8), scale=0.02, name="a")
    b = given(np.full(64, 77, np.uint8), scale=0.004, name="b")
    return Subgraph([operator("MUL", a, b, out=Tensor("uint8", scale=1e-12, name="y"))])


def svdf(x, time_weights, memory_type, output_scale, memory_zero=0):
    """One filter, whose feature is the input itself."""
    shape = (1, time_weights.size)
    memory = given(np.zeros(shape, memory_type), scale=1 / 512, zero_point=memory_zero, fields={"isVariable": True})
    inputs = constant(np.int8([[1]]), scale=1.0), constant(time_weights.reshape(shape), scale=1.0)
    y = Tensor("int8", scale=output_scale, zero_point=-128, name="y")
    bias = constant(np.int32([0]), scale=1 / 512)
    x = given(np.int8([[x]]), scale=1.0, name="x")
    return Subgraph([operator("SVDF", x, *inputs, bias, memory, out=y, rank=1, fusedActivationFunction=1)])


def test_a_multiplier_that_wraps_is_reported_and_the_reference_saturates(tmp_path):
    main = narrow_product()
    oracle = AuditedOracle(save(tmp_path, main))
    assert oracle.run(main.feed)["y"].tolist() == [0] + [255] * 63
    (notice,) = oracle.notices
    assert "by up to 255 steps in MUL 'y'" in notice


def test_a_sum_that_wraps_in_an_svdf_is_reported_once_it_happens(tmp_path):
    """The feature, 100, is clamped to the memory's 64. Three products of 32767 * 32767 pass 2 ** 31."""
    main = svdf(100, np.full(4, 32767, np.int16), "int16", output_scale=64 * 32767 / 50)
    path = save(tmp_path, main)
    oracle, interpreter = AuditedOracle(path), reference.Interpreter(import_for(path, main.feed))
    for count in range(1, 5):
        assert oracle.run(main.feed)["y"].item() == interpreter.run(main.feed)["y"].item() == 50 * count - 128
        assert bool(oracle.notices) == (count > 2)
    oracle.reset()
    assert oracle.run(main.feed)["y"].item() == 50 - 128


def test_an_svdf_may_have_a_memory_of_8_bits(tmp_path):
    """The feature is clamped to 177 steps above the zero point."""
    main = svdf(1, np.int8([2, 1]), "int8", output_scale=3 / 512, memory_zero=-50)
    path = save(tmp_path, main)
    for engine in (LiteRtOracle(path), reference.Interpreter(import_for(path, main.feed))):
        assert [engine.run(main.feed)["y"].item() + 128 for _ in range(2)] == [59, 177]


def test_an_abort_of_an_integer_kernel_leaves_the_reference(tmp_path):
    a, b = given(np.int8([-3, 0, 3]), scale=0.05), given(np.int8([1, 0, 1]), scale=0.05)
    main = Subgraph([operator("ADD", a, b, out=Tensor("int8", scale=1e-12, name="y"))])
    oracle = AuditedOracle(save(tmp_path, main))
    assert oracle.run(main.feed)["y"].tolist() == [-128, 0, 127]
    assert "LiteRT's integer kernels fail" in oracle.notices[0]


def test_the_reference_rounds_once_where_the_integer_kernel_rounds_twice_and_that_needs_no_notice(tmp_path):
    x = given(np.arange(120, dtype=np.int8).reshape(1, 1, 120, 1), scale=1.0)
    weights, bias = constant(np.ones((1, 1, 1, 1), np.int8), scale=1.0), constant(np.int32([7]), scale=1.0)
    conv = operator("CONV_2D", x, weights, bias, out=Tensor("int8", scale=3.0, name="y"), strideW=1, strideH=1)
    main = Subgraph([conv])
    oracle, expected = AuditedOracle(path := save(tmp_path, main)), (x.data + 7 + 1) // 3
    np.testing.assert_array_equal(oracle.run(main.feed)["y"], expected)
    assert (IntegerKernels(path).run(main.feed)["y"] - expected).mean() > 0.1
    assert not oracle.notices


def test_a_quantized_tensor_of_six_axes_has_a_reference(tmp_path):
    x = quantized(2, 1, 2, 1, 2, 3, zero_point=0, name="x")
    main = Subgraph([operator("RELU", x, out=replace(x, data=None, name="y"))])
    np.testing.assert_array_equal(LiteRtOracle(save(tmp_path, main)).run(main.feed)["y"], np.maximum(x.data, 0))


@pytest.mark.parametrize("is_faulty", [False, True])
def test_an_overflow_in_litert_is_a_warning_and_excuses_no_import_fault(tmp_path, monkeypatch, is_faulty):
    if is_faulty:
        monkeypatch.setitem(CONVERTERS, "MUL", CONVERTERS["SUB"])
    main = narrow_product()
    report = edgekit.verify(save(tmp_path, main), device="local", inputs=[main.feed])
    assert report.passed != is_faulty
    assert "integer kernels depart" in str(report)
