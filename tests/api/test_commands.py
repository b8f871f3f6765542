"""What the commands do, from Python."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image

import edgekit
from edgekit import cli, deployment
from edgekit.conversion import EXAMPLE
from tests.deployment.networks import save

FILES = [EXAMPLE / f"samples/{digit}.npy" for digit in range(10)]
DIGITS = list(map(np.load, FILES))
SUM = "g (float[n] a, float[n] b) => (float[n] y) { y = Add(a, b) }"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def outputs_of(report, name="y"):
    return [each.outputs[name].tolist() for each in report.predictions]


@pytest.mark.parametrize(
    ("inputs", "digits"),
    [
        (lambda: EXAMPLE / "samples", range(10)),
        (lambda: str(EXAMPLE / "samples/[35].npy"), [3, 5]),
        (lambda: f"image={FILES[4]}", [4]),
        (lambda: iter(FILES[:3]), [0, 1, 2]),
        (lambda: {"image": FILES[1:3]}, [1, 2]),
        (lambda: [{"image": FILES[8]}, DIGITS[2], FILES[6]], [8, 2, 6]),
        (lambda: iter(DIGITS[::-1]), range(9, -1, -1)),
    ],
)
def test_inputs_are_arrays_files_folders_or_a_mixture(inputs, digits):
    report = edgekit.predict("example", inputs=inputs(), top=1)
    assert [each.outputs["logits"].argmax() for each in report.predictions] == list(digits)
    assert [each.summaries[0].top[0][0].index for each in report.predictions] == list(digits)


def test_names_and_paths_may_hold_an_equals_sign_and_arrays_may_stand_beside_them(tmp_path):
    Path("b=c").mkdir()
    for size in (1, 2):
        np.save(f"b=c/{size}.npy", np.float32([size]))
    report = edgekit.predict(save(tmp_path, SUM), inputs={"a": "b=c", "b": np.float32([10])})
    assert outputs_of(report) == [[11], [12]] and report.predictions[0].input == "b=c/1.npy"
    report = edgekit.predict(save(tmp_path, SUM), inputs=Path("b=c"), constants={"b": "b=c/2.npy"})
    assert outputs_of(report) == [[3], [4]]


def test_a_picture_is_prepared_on_the_host_or_by_the_model():
    pixels = np.uint8(DIGITS[7][0, 0] * 255)
    Image.fromarray(pixels).save("seven.png")
    session = onnxruntime.InferenceSession(EXAMPLE / "digits.onnx")
    (expected,) = session.run(None, {"image": (np.float32(pixels)[None, None] - 25.5) / 229.5})
    for options in (
        {"mean": 0.1, "std": np.array([0.9])},
        {"image_input": edgekit.ImageInput(mean=0.1, std=0.9)},
        {"image_input": edgekit.ImageInput(), "mean": 25.5, "std": 229.5},
    ):
        (found,) = edgekit.predict("example", inputs="seven.png", **options).predictions
        np.testing.assert_allclose(found.outputs["logits"], expected, atol=1e-4)
    with pytest.raises(edgekit.UsageError, match="not both"):
        edgekit.convert("example", image_input=edgekit.ImageInput(mean=0.5), std=0.5)


def test_picture_options_on_arrays_warn_at_the_callers_line():
    with pytest.warns(UserWarning, match="change nothing") as caught:
        edgekit.predict("example", inputs=DIGITS[0], preset="imagenet")
    assert [each.filename for each in caught] == [__file__]


def test_predictions_are_saved_and_handed_over_without_being_kept():
    seen = []
    report = edgekit.predict("example", inputs=iter(DIGITS[4:6]), output="out", on_prediction=seen.append)
    assert (report.predictions, [each.input for each in seen]) == ((), ["0", "1"])
    assert [np.load(f"out/{index}.npz")["logits"].argmax() for index in (0, 1)] == [4, 5]


def test_an_iterator_that_calibrates_is_still_predicted_on():
    report = edgekit.predict("example", inputs=iter(DIGITS), precision="auto")
    assert [each.outputs["logits"].argmax() for each in report.predictions] == list(range(10))


@pytest.mark.parametrize("function", [edgekit.predict, edgekit.verify])
def test_no_inputs_at_all_are_refused(function):
    with pytest.raises(edgekit.InputError, match="no inputs"):
        function("example", inputs=[])


def test_several_models_are_verified_on_the_same_inputs():
    models = ["missing.onnx", "example", edgekit.convert("example")]
    reports = edgekit.verify(models, inputs=iter(DIGITS[:2]), timed=True)
    assert not reports and list(reports.errors) == ["missing.onnx"] and "ERROR missing.onnx" in str(reports)
    results = [report.results[0] for report in reports.reports.values()]
    assert [(each.passed, each.input_sets, each.measurements["runs"] >= 3) for each in results] == [(True, 2, True)] * 2


@pytest.mark.parametrize(
    "call",
    [
        lambda: edgekit.convert("m.onnx", output="m.onnx"),
        lambda: edgekit.convert("m.onnx", calibration="in", output="in/1.npy"),
        lambda: edgekit.predict("m.onnx", inputs=Path("in").glob("*.npy"), output="in/1.npy"),
        lambda: edgekit.predict("m.onnx", inputs={"image": "in"}, output="in"),
        lambda: edgekit.verify("m.onnx", inputs=[DIGITS[0], "in/1.npy"], report="in/1.npy"),
        lambda: edgekit.bench("m.onnx", trace="m.onnx"),
        lambda: edgekit.tune("m.onnx", export_to="m.onnx"),
    ],
)
def test_nothing_that_is_read_is_written_over(call, monkeypatch):
    monkeypatch.setenv("EDGEKIT_DEVICE", "local:99")  # so the refusal comes before the work
    shutil.copy(EXAMPLE / "digits.onnx", "m.onnx")
    shutil.copytree(EXAMPLE / "samples", "in")
    with pytest.raises(edgekit.UsageError, match="Write to another file"):
        call()


@pytest.mark.parametrize(
    ("command", "call"),
    [
        ("inspect example --target mali --layers", lambda: edgekit.inspect("example", target="mali", layers=True)),
        (
            "convert example --calibrate example -o m.ekm",
            lambda: edgekit.convert("example", calibration=FILES, output="m.ekm"),
        ),
        (
            "export example --target mali -o m.ekm --libraries lib",
            lambda: edgekit.export("example", "m.ekm", target="mali", libraries="lib"),
        ),
        ("predict example -i example/7.npy", lambda: edgekit.predict("example", inputs=FILES[7])),
        ("doctor -d native", lambda: edgekit.doctor("native")),
    ],
)
def test_a_results_json_is_the_commands(command, call, capsys):
    assert cli.run([*command.split(), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == call().to_json()


def test_bench_gives_typed_results_for_each_device():
    good, bad = edgekit.bench("example", ["local", "local:99"], runs=2, layers=True).results
    assert (good.device, good.error, good.runs, bad.device) == ("local", None, 2, "local:99")
    assert any("/classifier/Gemm" in layer.sources for layer in good.layers) and good.weight_bytes > 0
    assert isinstance(bad.error, edgekit.DeviceError)


@pytest.mark.parametrize("name", ["verify", "bench", "tune", "selftest"])
def test_when_every_device_fails_the_error_holds_the_report(name, capsys):
    model, devices = ["example"] * (name != "selftest"), ["local:98", "local:99"]
    with pytest.raises(edgekit.DeviceError, match="local:98") as raised:
        getattr(edgekit, name)(*model, devices)
    assert [each.device for each in raised.value.report.results] == devices
    assert cli.run([name, *model, "-d", devices[0], "-d", devices[1], "--json"]) == 3
    results = json.loads(capsys.readouterr().out)["results"]
    assert [each["device"] for each in results if each["device"] in each["error"]] == devices


def test_tune_and_selftest_give_typed_results():
    (tuned,) = edgekit.tune("example", budget=0.01).results[0].entries
    assert (tuned.name, tuned.tried) == ("main", 0)
    report = edgekit.selftest(only="detection*@cpu/fp32", seed=5)
    assert report and (report.results[0].seed, report.results[0].failures) == (5, ())


def test_compare_takes_arrays_as_well_as_files():
    assert edgekit.compare(DIGITS[1], FILES[1]) and not edgekit.compare({"y": DIGITS[1]}, FILES[2])
    report = edgekit.compare({"a": [1.0], "b": [2.0]}, {"a": [1.5]}, atol=1)
    assert [(each.name, each.passed, each.problem) for each in report.outputs] == [
        ("a", True, ""),
        ("b", False, "only actual has it"),
    ]


def test_devices_are_listed_and_cleaned(monkeypatch, tmp_path):
    monkeypatch.setenv("EDGEKIT_CACHE", str(tmp_path / "cache"))
    found = edgekit.list_devices(["local", "local:99"])
    assert ([each.state for each in found.devices], found.usable) == (["ready", "failed"], False)
    assert edgekit.clean("local").freed_bytes == {"host": 0}


def test_a_picture_takes_the_size_of_the_entry_that_is_chosen(tmp_path):
    model = save(tmp_path, "g (float[1, 1, h, w] x) => (float[1, 1, h, w] y) { y = Neg(x) }")
    Image.new("L", (2, 2), 255).save("white.png")
    shapes = {"x": [(1, 1, 2, 2), (1, 1, 1, 3)]}
    report = edgekit.predict(model, inputs={"white.png"}, shapes=shapes, entry="1x1x1x3", mean=0, std=255)
    assert outputs_of(report) == [[[[[-1, -1, -1]]]]]


def test_a_folder_is_listed_once(monkeypatch):
    shutil.copytree(EXAMPLE / "samples", "in")
    deploy = deployment.deploy

    def deploy_while_a_file_arrives(*arguments, **options):
        shutil.copy(FILES[9], "in/00.npy")
        return deploy(*arguments, **options)

    monkeypatch.setattr(deployment, "deploy", deploy_while_a_file_arrives)
    edgekit.predict("example", inputs="in", output="out.npz")
    assert {name: array.argmax() for name, array in np.load("out.npz").items()} == {f"{i}/logits": i for i in range(10)}
