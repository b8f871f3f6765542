"""Which differences fail, and as what kind of fault."""

import re
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest

from edgekit.conversion import convert
from edgekit.deployment import plan_for
from edgekit.devices import open_device
from edgekit.errors import InputError
from edgekit.verification import verify
from tests.verification.networks import chain, network, normal, with_plan, write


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


QUANTISING = "q = QuantizeLinear(x, step, zero) d = DequantizeLinear(q, step, zero) "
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


def test_quantising_an_input_lends_half_no_tolerance(tmp_path, local_device):
    text = CANCELLING.replace("wide = MatMul(x, w)", QUANTISING + "wide = MatMul(d, w)")
    constants = {"w": normal(32, 32, scale=0.2), "ones": np.ones(32, np.float32), "step": 0.03, "zero": np.int8(0)}
    result = verdict(network(tmp_path, text, lift=3000.0, **constants), local_device, precision="fp16")
    assert (result.passed, result.fault.kind) == (False, "drift")


@pytest.mark.parametrize(("lift", "passes"), [(1.0, True), (1e6, False)])
def test_float64_passes_until_float32_changes_the_result(tmp_path, local_device, lift, passes):
    text = "(double[8,32] x) => (double[8,32] y) { high = Add(x, lift) mean = ReduceMean(high) y = Sub(high, mean) }"
    result = verdict(network(tmp_path, text, lift=np.array(lift)), local_device)
    assert (result.passed, result.fault and result.fault.kind) == (passes, None if passes else "float64")


def test_float64_inside_a_float32_model_gets_no_allowance_for_rounding(tmp_path, local_device):
    text = """(float[8,32] x) => (float[8,32] y) {
        wide = Cast<to=11>(x) high = Add(wide, lift) mean = ReduceMean(high) low = Sub(high, mean) y = Cast<to=1>(low)
    }"""
    result = verdict(network(tmp_path, text, lift=np.array(1e5)), local_device)
    assert (result.passed, result.fault.kind) == (False, "float64")


def test_a_float64_output_passes_although_the_model_leaves_its_type_out(tmp_path, local_device):
    path = write(tmp_path / "m.onnx", "(double[2,8] x) => (double[2,8] y) { y = Relu(x) }")
    model = onnx.load(path)
    model.graph.output[0].ClearField("type")
    onnx.save(model, path)
    result = verdict(convert(path), local_device)
    assert (result.passed, result.outputs[0].actual.dtype) == (True, np.float64)


def test_times_that_float32_makes_equal_fail_however_large_they_are(tmp_path, local_device):
    model = network(tmp_path, "(double[64] x) => (double[64] y) { y = Add(x, late) }", late=np.array(30.5))
    assert verdict(model, local_device, inputs=[1.7e9 + np.arange(64)]).fault.kind == "float64"


def test_a_last_cast_to_float64_leaves_float32_its_spread(tmp_path, local_device):
    text = CANCELLING.replace("(float[8,32] y)", "(double[8,32] z)").replace("ones)", "ones) z = Cast<to=11>(y)")
    model = network(tmp_path, text, w=normal(32, 32, scale=0.2), lift=3000.0, ones=np.ones(32, np.float32))
    result = verdict(model, local_device)
    assert (result.passed, result.outputs[0].relative_error > 1e-4) == (True, True)


def test_a_function_of_integers_is_not_exact_because_it_is_huge(tmp_path, local_device):
    model = network(tmp_path, "(int64[24] x) => (float[24] y) { f = Cast<to=1>(x) y = Exp(f) }")
    assert verdict(model, local_device, inputs=[np.arange(17, 41)]).passed


def test_a_verdict_names_the_precision_that_ran(residual, local_device):
    expected = "fp16-math" if local_device.description.half_arithmetic else "fp16"
    assert verdict(residual, local_device, precision="fp16-math", target="adreno").precision == expected


def test_an_index_outside_its_table_is_the_users_error(tmp_path, local_device):
    model = network(tmp_path, "(int64[2] x) => (float[2,3] y) { y = Gather(table, x) }", table=normal(50, 3))
    with pytest.raises(InputError, match=r"'y'.*50"):
        verdict(model, local_device, inputs=[np.array([1, 50])])


@pytest.mark.skipif(sys.platform != "linux", reason="`native` needs Linux")
def test_a_kernel_that_ends_the_runner_is_named(residual, tmp_path):
    with open_device("native") as device:
        plan = plan_for(residual.entry(), device.description)
        index, layer = next((i, each) for i, each in enumerate(plan.layers) if "depthwise" in each.sources)
        dispatch = plan.dispatches[layer.start]
        program = plan.programs[dispatch.program]
        fatal = "*(volatile __global int *)(size_t)(get_global_id(0) * 4 + 8) = 1;"
        head, body = re.split(r"(?<=\{)", dict(program.kernels)[dispatch.kernel].split("kernel void")[-1], maxsplit=1)
        kernels = [(name, text.replace(head + body, head + fatal + body)) for name, text in program.kernels]
        programs = [replace(each, kernels=tuple(kernels)) if each is program else each for each in plan.programs]
        model = with_plan(residual, replace(plan, programs=tuple(programs)), device)
        report = verify(model, [device], repro=tmp_path / "repro", measure=lambda _: {"timed": True})
    (result,) = report.results
    assert (report.exit_status, result.fault.kind, result.first_bad_layer["index"]) == (1, "crash", index)
    assert "depthwise" in str(report)
    assert (result.measurements, (tmp_path / "repro" / "replay.sh").exists()) == ({}, True)


MASKED = """(float[4,16] x, float[4,16] mask) => (float[4,16] y) {
    hidden = Sub(one, mask) bias = Mul(hidden, lowest) scores = MatMul(x, w) sum = Add(scores, bias) y = Softmax(sum)
}"""


def test_a_row_that_is_all_masked_is_right_in_half(tmp_path, local_device):
    model = network(tmp_path, MASKED, one=1.0, lowest=-1e9, w=normal(16, 16, scale=0.3))
    mask = np.float32(np.arange(16) < np.array([[0], [1], [9], [16]]))
    assert verdict(model, local_device, precision="fp16", inputs=[{"x": normal(4, 16), "mask": mask}]).passed


def test_nan_passes_only_where_the_reference_has_it(tmp_path, local_device):
    model = network(tmp_path, "(float[32] x) => (float[32] y) { y = Sqrt(x) }")
    report = verify(model, [local_device], inputs=[normal(32)])
    assert report.passed
    assert "NaN or infinity" in report.warnings[0]


def test_random_numbers_are_judged_by_value_against_the_interpreter(tmp_path, local_device):
    text = "(float[64,64] x) => (float[64,64] y) { noise = RandomNormalLike<scale=2.0>(x) y = Add(x, noise) }"
    result = verdict(network(tmp_path, text), local_device)
    assert (result.passed, result.reference, bool(result.layers)) == (True, "onnxruntime", True)
    assert result.outputs[0].relative_error < 1e-5


def test_a_quantised_model_is_judged_layer_by_layer(fetch_model, local_device):
    result = verdict(convert(fetch_model("kws_ref_model.tflite")), local_device)
    assert (result.passed, result.reference) == (True, "litert")
    assert len(result.layers) > 8
