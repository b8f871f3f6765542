from dataclasses import replace

import pytest

from edgekit import compiler
from edgekit.conversion import convert
from edgekit.deployment import clean, plan_for, tuning_store
from edgekit.devices import in_parallel
from edgekit.errors import UsageError
from edgekit.plan import Schedule

PHONE = compiler.generic_description("adreno")
FAST = Schedule("direct", (4, 2), (8, 4, 1), "image")


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("EDGEKIT_CACHE", str(tmp_path / "cache"))


def test_results_are_kept_by_device_key_and_later_ones_win():
    tuning_store.record(PHONE, {"a": Schedule("slow"), "b": Schedule("kept")})
    tuning_store.record(PHONE, {"a": FAST})
    assert tuning_store.lookup(PHONE) == {"a": FAST, "b": Schedule("kept")}
    assert tuning_store.lookup(replace(PHONE, driver_version="updated")) == {}


def test_tuners_that_finish_together_lose_nothing():
    in_parallel(lambda task: tuning_store.record(PHONE, {task: FAST}), "abcdef")
    assert sorted(tuning_store.lookup(PHONE)) == list("abcdef")


def test_a_later_plan_uses_what_was_recorded():
    entry = convert("example").entry()
    layer = next(layer for layer in plan_for(entry, PHONE).layers if len(layer.alternatives) > 1)
    other = next(each for each in layer.alternatives if each.tile != layer.schedule.tile)
    tuning_store.record(PHONE, {layer.task: other})
    assert {each.schedule.tile for each in plan_for(entry, PHONE).layers if each.task == layer.task} == {other.tile}


def test_layers_keep_the_keys_under_which_released_tuning_files_hold_them():
    layers = plan_for(convert("example").entry(), PHONE).layers
    assert [layer.task for layer in layers if layer.task] == [
        "5d100ae8082cfb0d6281",
        "b1ea52d25a26323c1df4",
        "0bd93d4b33cbcb77313f",
        "9bb836f1cbde3a7d3a27",
        "8b577c390714da1303a5",
        "86c6bc5a4b4cafd1393a",
    ]


def test_a_shared_file_brings_back_what_clean_removes_only_when_asked(tmp_path):
    tuning_store.record(PHONE, {"a": FAST})
    tuning_store.export_file(tmp_path / "shared.json")
    (tmp_path / "cache/notes.txt").write_text("the user's own")
    clean()
    assert tuning_store.lookup(PHONE)
    clean(tuning=True)
    assert not tuning_store.lookup(PHONE) and (tmp_path / "cache/notes.txt").exists()
    tuning_store.import_file(tmp_path / "shared.json")
    assert tuning_store.lookup(PHONE) == {"a": FAST}


@pytest.mark.parametrize(
    ("contents", "complaint"),
    [
        (b"\xff", "damaged"),
        (b"[]", "damaged"),
        (b'{\n"format": "edgekit-tuning",\n// mine\n}', "not JSON at line 3, column 1"),
        (b'{"format": "edgekit-tuning", "version": "1"}', "has no 'devices'"),
        (b'{"format": "edgekit-tuning", "version": 1, "devices": {"k": {"schedules": 3}}}', "damaged"),
        (b'{"format": "edgekit-tuning", "version": 2}', "Upgrade"),
    ],
)
def test_a_bad_file_is_refused_and_a_bad_store_is_empty(contents, complaint):
    tuning_store.record(PHONE, {"a": FAST})
    tuning_store.store_path().write_bytes(contents)
    assert tuning_store.lookup(PHONE) == {}
    with pytest.raises(UsageError, match=complaint):
        tuning_store.import_file(tuning_store.store_path())
