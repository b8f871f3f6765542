from dataclasses import replace

import pytest
from hypothesis import given, settings

from edgekit import modelfile
from edgekit.errors import ModelError, UnsupportedModelError
from edgekit.modelfile import StoredPlan, writer
from edgekit.plan import Memory
from tests.devices.plans import running_total
from tests.modelfile.samples import check_refused_or_usable, damaged, resealed, sample_file, to_bytes

FILE = to_bytes(sample_file())


def with_entry(**changes):
    return to_bytes(replace(sample_file(), entries=(replace(sample_file().entries[0], **changes),)))


def test_any_changed_byte_is_refused():
    for position in range(len(FILE)):
        with pytest.raises(ModelError):
            modelfile.parse(FILE[:position] + bytes([FILE[position] ^ 1 << position % 8]) + FILE[position + 1 :])


def test_any_cut_is_called_a_cut():
    for length in range(1, len(FILE)):
        with pytest.raises(ModelError, match="cut short"):
            modelfile.parse(FILE[:length])


@pytest.mark.parametrize(
    ("contents", "complaint"), [(None, "No such file"), (b"", "empty"), (b"PK\3\4" * 20, r"not an \.ekm file")]
)
def test_a_missing_empty_or_foreign_file_is_named(tmp_path, contents, complaint):
    if contents is not None:
        (tmp_path / "net.ekm").write_bytes(contents)
    with pytest.raises(ModelError, match=rf"net\.ekm: .*{complaint}"):
        modelfile.read(tmp_path / "net.ekm")


def test_a_newer_format_is_refused(monkeypatch):
    monkeypatch.setattr(writer, "FORMAT_VERSION", 3)
    with pytest.raises(UnsupportedModelError, match="format version 3"):
        modelfile.parse(to_bytes(sample_file()))


def test_an_unknown_required_feature_is_refused_by_name():
    file = b"".join(writer.finish(writer.BlobArea(), requiredFeatures=["sparse-weights"]).pieces())
    with pytest.raises(UnsupportedModelError, match="sparse-weights"):
        modelfile.parse(file)


@pytest.mark.parametrize(("known", "unknown"), [(b"Cumulative", b"Cumulus___"), (b"exclusive", b"inclusive")])
def test_an_unknown_operator_or_attribute_asks_for_a_newer_edgekit(known, unknown):
    with pytest.raises(UnsupportedModelError, match="newer edgekit"):
        modelfile.parse(resealed(FILE.replace(known, unknown)))


@pytest.mark.parametrize(("known", "unknown"), [(b"sum", b"max"), (b"add", b"ode"), (b"int32", b"int42")])
def test_an_unknown_choice_may_need_a_newer_edgekit(known, unknown):
    with pytest.raises(ModelError, match="newer edgekit"):
        modelfile.parse(resealed(FILE.replace(known, unknown)))


def test_nodes_out_of_order_are_refused():
    graph = sample_file().entries[0].graph
    with pytest.raises(ModelError, match="out of order"):
        modelfile.parse(with_entry(graph=replace(graph, nodes=graph.nodes[::-1])))


@pytest.mark.parametrize(
    ("part", "changes", "complaint"),
    [
        ("dispatches", {"arguments": (99,)}, "unknown memory"),
        ("dispatches", {"kernel": "absent"}, "unknown kernel"),
        ("dispatches", {"local_size": (3, 1, 1)}, "work size"),
        ("inputs", {"shape": (17,)}, "does not fit"),
        ("outputs", {"memory": 2}, "in no buffer"),
        ("memories", vars(Memory("constant", 64, data=b"short")), "wrong data"),
    ],
)
def test_a_plan_that_contradicts_itself_is_refused(part, changes, complaint):
    first, *rest = getattr(running_total(), part)
    plan = replace(running_total(), **{part: (replace(first, **changes), *rest)})
    with pytest.raises(ModelError, match=complaint):
        modelfile.parse(with_entry(plans=(StoredPlan(plan),)))


def test_a_huge_stride_is_refused_even_on_an_axis_of_one_element():
    plan = sample_file().entries[0].plans[0].plan
    (layer,) = plan.layers
    layer = replace(layer, inputs=(replace(layer.inputs[0], strides=(2**61, 1, 4)),))
    with pytest.raises(ModelError, match="bad stride"):
        modelfile.parse(with_entry(plans=(StoredPlan(replace(plan, layers=(layer,))),)))


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(damaged(FILE))
def test_damage_behind_a_right_checksum_is_refused_or_harmless(file):
    check_refused_or_usable(file)
