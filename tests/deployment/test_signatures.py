"""TFLite signatures that share a variable give LiteRT's results when they take turns."""

import pytest
from numpy.testing import assert_allclose

import edgekit
from tests.fake_driver import POCL, fake_driver
from tests.frontends.tflite.signatures import save_signatures, turns
from tests.runner import library

pytestmark = pytest.mark.filterwarnings("ignore:the model keeps state")
KINDS = ("add", "read", "write", "read")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return save_signatures(tmp_path_factory.mktemp("source"), *KINDS[:3])


@pytest.fixture(scope="module")
def exported(source):
    edgekit.export(source, path := source.with_name("app.ekm"))
    return path


@pytest.mark.parametrize(("device", "entry"), [("local", None), ("native", "read")])
@pytest.mark.parametrize("file", ["source", "exported"])
def test_a_predictor_runs_any_signature_on_one_state(request, source, file, device, entry):
    with edgekit.deploy(request.getfixturevalue(file), device, entry=entry) as predictor:
        for _ in range(2):
            for kind, feed, expected in turns(source, KINDS):
                assert_allclose(predictor.predict(feed, entry=kind)["y"], expected, rtol=1e-6)
            predictor.reset()
        with pytest.raises(edgekit.UsageError, match=r"no entry 'absent'.*add, read, write"):
            predictor.predict(feed, entry="absent")


def test_an_app_does_too(source, exported, tmp_path):
    with library.Model(exported, opencl_library=fake_driver(tmp_path, real=POCL)) as model:
        for kind, feed, expected in turns(source, KINDS):
            model.select(kind)
            assert_allclose(model.predict(feed["x"])[0], expected, rtol=1e-6)
