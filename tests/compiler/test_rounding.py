"""Results do not depend on the liberties that OpenCL gives a driver. NumPy's arithmetic is the standard."""

import platform

import numpy as np
import pytest

from edgekit import conformance
from edgekit.compiler import CompileOptions, compile_graph, generic_description
from edgekit.compiler.arithmetic import Arithmetic
from edgekit.deployment import Loaded
from edgekit.devices import open_device
from edgekit.ir import Builder
from edgekit.ir import operators as op
from edgekit.modelfile import Entry
from tests.fake_driver.lax import lax_driver

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the lax driver sets an x86 register")


@pytest.fixture
def open_lax(tmp_path, monkeypatch):
    def opened(embedded):
        monkeypatch.setenv("EDGEKIT_OPENCL_LIBRARY", str(lax_driver(tmp_path, embedded)))
        return open_device("native")

    return opened


def run(device, description, target, kinds, **arrays):
    g = Builder()
    operands = [g.input(name, array.dtype, array.shape) for name, array in arrays.items()]
    graph = g.finish({kind: compute(g, *operands) for kind, compute in kinds.items()})
    with Loaded(Entry("", graph), compile_graph(graph, description, CompileOptions(target)), device) as loaded:
        return loaded.predict(arrays)


def operands():
    """Any bits, neighbours in size, short mantissas that make ties, and the ends of the range."""
    random = np.random.default_rng(0)
    bits = random.integers(0, 2**32, (2, 400_000), np.uint32)
    close = bits & 0x87FFFFFF | 0x38000000
    ends = np.float32([0, 1, 2, 3, 2.0**103, 2.0**102, 2.0**127, np.finfo(np.float32).max, np.inf, np.nan])
    parts = [bits.view(np.float32), close.view(np.float32), (close & 0xFFFFF800).view(np.float32)]
    pairs = np.concatenate([*parts, np.reshape(np.meshgrid(np.append(ends, -ends), ends), (2, -1))], axis=1)
    return pairs[:, ~((pairs != 0) & (np.abs(pairs) < 1e-30)).any(axis=0)]


@pytest.mark.parametrize(("embedded", "target"), [(False, "mali"), (True, "portable"), (True, "cpu")])
def test_arithmetic_is_rounded_to_nearest(open_lax, embedded, target):
    a, b = operands()
    kinds = {name: getattr(Builder, name) for name in ("add", "subtract", "multiply", "divide")}
    with open_lax(embedded) as device:
        description = device.description if target == "cpu" else generic_description(target)
        actual = run(device, description, target, kinds | {"sqrt": lambda g, a, _: g.unary("sqrt", a)}, a=a, b=b)
    with np.errstate(all="ignore"):
        for kind, expected in {
            "add": a + b,
            "subtract": a - b,
            "multiply": a * b,
            "divide": a / b,
            "sqrt": np.sqrt(a),
        }.items():
            kept = ~(np.abs(expected) <= np.finfo(np.float32).tiny) | (expected == 0)
            np.testing.assert_array_equal(actual[kind][kept], expected[kept], err_msg=kind)


@pytest.mark.parametrize("embedded", [False, True])
def test_quantisation_follows_the_correctly_rounded_quotient(open_lax, embedded):
    random = np.random.default_rng(0)
    scale = np.exp2(random.uniform(-30, 10, 1_000_000)).astype(np.float32)
    ties = (random.integers(-140, 140, scale.size) / random.choice([1, 2], scale.size)).astype(np.float32) * scale
    x = np.where(ties, (ties.view(np.int32) + random.integers(-2, 3, ties.size, np.int32)).view(np.float32), 0)

    def quantize(rounding):
        return lambda g, x, scale: g.apply(op.Quantize(rounding), x, scale, g.constant(0, "int8"))

    with open_lax(embedded) as device:
        kinds = {rounding: quantize(rounding) for rounding in ("even", "away")}
        actual = run(device, device.description, "mali", kinds, x=x, scale=scale)
    quotient = (x / scale).astype(np.float64)
    np.testing.assert_array_equal(actual["even"], np.rint(quotient).clip(-128, 127))
    np.testing.assert_array_equal(actual["away"], np.trunc(quotient + np.copysign(0.5, quotient)).clip(-128, 127))


def test_64_bit_integers_work_on_a_device_without_them(open_lax):
    random = np.random.default_rng(0)
    a, b = random.integers(-(2**63), 2**63, (2, 50_001)) >> random.integers(0, 64, (2, 50_001))
    b[b == 0] = 1
    kinds = {
        "product": Builder.multiply,
        "quotient": lambda g, a, b: g.binary("floor_divide", a, b),
        "float": lambda g, a, _: g.cast(a, "float32"),
        "whole": lambda g, a, _: g.cast(g.multiply(g.cast(a, "float32"), 0.5), "int64"),
    }
    with open_lax(True) as device:
        assert not device.description.int64
        actual = run(device, generic_description("portable"), "portable", kinds, a=a, b=b)
    floats = a.astype(np.float32)
    for kind, expected in zip(kinds, (a * b, a // b, floats, (floats / 2).astype(np.int64)), strict=True):
        np.testing.assert_array_equal(actual[kind], expected, err_msg=kind)


@pytest.mark.parametrize(
    ("embedded", "undone", "cases"),
    [
        (
            False,
            {"divides_exactly": True},
            ["last_bits", "quantize_near_ties", "means_of_whole", "overlaps_at", "whole_bins"],
        ),
        (True, {"may_truncate": False}, ["last_bits"]),
        (True, {"emulated": ()}, ["arg_reduce_long_rows"]),
    ],
    ids=["division", "rounding", "long"],
)
def test_the_selftest_fails_on_the_lax_driver_without_the_corrections(open_lax, monkeypatch, embedded, undone, cases):
    sound = Arithmetic.of
    monkeypatch.setattr(Arithmetic, "of", lambda *given: sound(*given)._replace(**undone))
    with open_lax(embedded) as device:
        for case in cases:
            (failure, *_) = conformance.run(device, only=f"*{case}*@mali/fp32/default").failures
            assert ("does not build" in failure.problem) == ("emulated" in undone), failure


def test_the_lax_driver_has_no_denormals(open_lax):
    x = np.full(8, 1e-20, np.float32)
    kinds = {"tiny": lambda g, x: g.multiply(x, x)}
    with open_lax(True) as device:
        assert not run(device, device.description, "mali", kinds, x=x)["tiny"].any()
