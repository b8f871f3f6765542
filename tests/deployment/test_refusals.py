"""An index out of range, and an overflow of half, wherever a model runs."""

import subprocess
import warnings
from dataclasses import replace

import numpy as np
import onnx
import pytest

import edgekit
from edgekit import modelfile
from edgekit.errors import InputError
from edgekit.modelfile.reader import unpacked
from edgekit.plan import CheckBinding
from tests.fake_driver import POCL, fake_driver
from tests.runner import library, samples
from tests.runner.wire import RUNNER

SUMMING = """g (int64[2] ids, float[2] total) => (float[2] sum) <float[3] table = {1, 10, 100}> {
    ["look up"] rows = Gather(table, ids)
    sum = Add(rows, total)
}"""
COMPLAINT = "node 'look up': index 4294967297 is outside a table of size 3, which allows -3 to 2"
GOOD, BAD = np.array([0, -1]), np.array([1, 2**32 + 1])


def saved(folder, text):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}'), folder / "model.onnx")
    return folder / "model.onnx"


@pytest.fixture
def summing(tmp_path):
    return edgekit.convert(saved(tmp_path, SUMMING), state={"sum": "total"})


@pytest.fixture
def app(summing, tmp_path):
    edgekit.export(summing, tmp_path / "app.ekm", target="portable")
    return tmp_path / "app.ekm"


@pytest.mark.parametrize("device", ["local", "native", pytest.param("adb", marks=pytest.mark.adb)])
def test_a_refused_prediction_leaves_the_state_and_the_next_one_works(summing, device, request):
    with edgekit.deploy(summing, request.getfixturevalue("phone").name if device == "adb" else device) as predictor:
        assert predictor.predict(GOOD)["sum"].tolist() == [1, 100]
        with pytest.raises(InputError, match=COMPLAINT):
            predictor.predict(BAD)
        assert predictor.predict(GOOD)["sum"].tolist() == [2, 200]
        with pytest.raises(InputError, match=COMPLAINT):
            list(predictor.stream([GOOD, BAD, GOOD]))
        assert predictor.predict(GOOD)["sum"].tolist() == [4, 400]


def test_the_c_library_has_a_status_for_it_and_waits_once(app, tmp_path, capfd):
    with library.Model(app, opencl_library=fake_driver(tmp_path, real=POCL, noise=True)) as model:
        assert model.predict(GOOD, None)[0].tolist() == [1, 100]
        capfd.readouterr()
        with pytest.raises(library.LibraryError, match=COMPLAINT) as caught:
            model.predict(BAD, None)
        assert capfd.readouterr().out.count("clFinish") == 1
        assert caught.value.status == library.INPUT_REFUSED
        assert model.predict(GOOD, None)[0].tolist() == [2, 200]


def run_alone(file, array):
    np.save(file.with_name("input.npy"), array)
    command = [RUNNER, "predict", file, "-i", file.with_name("input.npy")]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_the_runner_alone_exits_as_for_any_bad_input(app):
    done = run_alone(app, BAD)
    assert (done.returncode, done.stderr) == (2, f"error: {COMPLAINT}\n")


def test_only_a_file_with_checks_lists_the_feature_that_older_readers_refuse(app):
    for file, features in ((app.read_bytes(), [b"checks"]), (samples.file_of(samples.adding()), None)):
        with unpacked(file) as (stored, _):
            assert stored.requiredFeatures == features


@pytest.mark.parametrize(
    ("memory", "dtype", "count"), [(99, "int32", 1), (0, "int8", 1), (0, "int64", 99), (0, "int32", 0)]
)
def test_checks_that_do_not_fit_are_a_damaged_file(app, memory, dtype, count):
    contents = modelfile.read(app)
    (stored,) = contents.entries[0].plans
    plan = replace(stored.plan, checks=CheckBinding(memory, np.dtype(dtype), (("a", "b"),) * count))
    entry = replace(contents.entries[0], plans=(replace(stored, plan=plan),))
    modelfile.write(app, replace(contents, entries=(entry,)))
    with pytest.raises(edgekit.ModelError, match="damaged"):
        edgekit.load(app)
    done = run_alone(app, GOOD)
    assert done.returncode == 2 and "damaged" in done.stderr


def test_overflow_is_a_warning_in_half_and_a_logarithm_of_zero_stays_usable(tmp_path):
    path = saved(tmp_path, "g (float[2,2] x) => (float[2,2] y) { a = MatMul(x, x)  b = MatMul(a, a)  y = Log(b) }")
    large, zero = np.float32([[300, 0], [0, 1]]), np.eye(2, dtype=np.float32)
    with edgekit.deploy(path, precision="fp16") as half, edgekit.deploy(path) as full:
        with pytest.warns(edgekit.HalfRangeWarning, match="output 'y' holds NaN.*65504") as caught:
            half.predict(large)
        assert caught[0].filename == __file__
        with pytest.warns(edgekit.HalfRangeWarning, match="holds infinity"):
            assert half.predict(zero)["y"].tolist() == [[0, -np.inf], [-np.inf, 0]]
        with warnings.catch_warnings(action="error"):
            half.predict(zero + 1)
            full.predict(zero)
    edgekit.export(path, tmp_path / "app.ekm", target="portable", precision="fp16")
    assert "65504" in run_alone(tmp_path / "app.ekm", large).stderr
    assert not run_alone(tmp_path / "app.ekm", zero + 1).stderr
