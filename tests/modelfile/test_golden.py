"""Files of format version 1 keep working. They are never regenerated: a failure here is a break of the format.

The model is Conv, Relu and GlobalAveragePool, added to carried state. `expected.npz` is ONNX Runtime's first result.
"""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

from edgekit import reference
from edgekit.conversion import load
from edgekit.deployment import deploy, tuning_store
from edgekit.ir.operators import OPERATORS
from edgekit.plan import Schedule

GOLDEN = Path(__file__).parent / "golden"


def assert_sums_up(predict):
    with np.load(GOLDEN / "expected.npz") as expected:
        for count in (1, 2):
            np.testing.assert_allclose(predict({"x": expected["x"]})["sum"], count * expected["sum"], rtol=1e-5)


def test_a_converted_file_computes_the_same():
    model = load(GOLDEN / "graph.ekm")
    assert model.contents.conversion.state == {"sum": "total"}
    assert_sums_up(reference.Interpreter(model.entry().graph).run)


@pytest.mark.parametrize("target", ["portable", "adreno"])
def test_the_runner_still_runs_an_exported_files_plans(target):
    with deploy(GOLDEN / "exported.ekm", "native", target=target) as predictor:
        assert_sums_up(predictor.predict)


def test_a_tuning_file_is_still_imported(monkeypatch, tmp_path):
    monkeypatch.setenv("EDGEKIT_CACHE", str(tmp_path))
    schedules = {"a task": Schedule("direct", (4, 2), (8, 4, 1), "image"), "another": Schedule("split")}
    assert tuning_store.import_file(GOLDEN / "tuning.json") == {"5" * 64: tuning_store.Table("Mali-G78", schedules)}


def test_operators_keep_their_stored_names_and_new_fields_have_defaults():
    for name, stored in json.loads((GOLDEN / "operators.json").read_text()).items():
        fields = dataclasses.fields(OPERATORS[name])
        required = {field.name for field in fields if field.default is dataclasses.MISSING}
        assert required <= set(stored) <= {field.name for field in fields}, name
