"""An app switches between the entries of one open file."""

import io
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from edgekit import modelfile
from edgekit.ir import Graph
from edgekit.modelfile import Entry, ModelFile, StoredPlan
from edgekit.plan import Program
from tests.devices.plans import named
from tests.runner.library import BAD_ARGUMENT, DEVICE_ERROR, LibraryError, Model, c
from tests.runner.samples import ADD, RAMP, adding, file_of

pytestmark = pytest.mark.usefixtures("driver")
ZEROS = 0 * RAMP


def total(model, entry):
    """After a prediction that adds the entry's weights to it."""
    model.select(entry)
    return model.predict(ZEROS, None)[1][0, 1]


def test_entries_share_named_state_and_keep_their_own_outputs():
    plans = named(adding(), "total"), named(adding(10 * RAMP), "total"), named(adding(), "another")
    with Model(file_of(plans[0], second=plans[1], third=plans[2])) as model:
        first_output = model.tensors("output")[0]
        assert [total(model, name) for name in ("first", "second", "third", None, "second")] == [
            101,
            111,
            101,
            112,
            122,
        ]
        assert (model.info.entry, model.info.programs_compiled) == (b"second", 0)
        assert model.tensors("output")[0].data != first_output.data
        model.reset()
        assert [total(model, name) for name in ("third", "first")] == [101, 101]


def test_state_with_no_name_is_shared_within_a_signature():
    entries = [Entry(name, Graph((), (), ()), (StoredPlan(adding()),), signature=name[0]) for name in ("a1", "a2", "b")]
    modelfile.serialize(ModelFile(tuple(entries)), stream := io.BytesIO())
    with Model(stream.getvalue()) as model:
        assert [total(model, name) for name in ("a1", "a2", "b")] == [101, 102, 101]


def test_weights_and_scratch_are_allocated_once(driver, capfd):
    driver(noise=True)
    with Model(file_of(named(adding(), "total"), second=named(adding(count=2), "total"))) as model:
        capfd.readouterr()
        model.select("second")
        calls = capfd.readouterr().out
    assert [calls.count(f"clCreate{kind}") for kind in ("Buffer", "Image", "Program")] == [1, 0, 0]  # the count


def test_state_of_another_shape_needs_a_reset():
    plan = named(adding(), "total")
    folded = replace(plan, inputs=(plan.inputs[0], replace(plan.inputs[1], shape=(2, 8))))
    with Model(file_of(plan, second=folded)) as model:
        assert total(model, "first") == 101
        with pytest.raises(LibraryError, match="reset first") as raised:
            model.select("second")
        assert raised.value.status == BAD_ARGUMENT
        assert model.predict(ZEROS, None)[1][0, 1] == 102
        model.reset()
        assert total(model, "second") == 101


@pytest.mark.parametrize(("name", "status"), [("absent", BAD_ARGUMENT), ("second", DEVICE_ERROR)])
def test_a_failed_selection_keeps_the_entry(name, status):
    with Model(file_of(adding(), second=adding(programs=(Program("#error no\n", (("add", ADD),)),)))) as model:
        with pytest.raises(LibraryError) as raised:
            model.select(name)
        assert (raised.value.status, c.edgekit_describe(model.handle).contents.entry) == (status, b"first")
        assert_array_equal(model.predict(np.ones(16, "float32"), None)[0], RAMP + 1)
    assert c.edgekit_select_entry(None, b"first", None) == BAD_ARGUMENT
