import shutil
from dataclasses import replace

import numpy as np
import pytest

from edgekit import compiler
from edgekit.compiler.options import CompileOptions
from edgekit.conversion import convert
from edgekit.deployment import clean, deploy, plan_cache
from edgekit.ir import Builder
from edgekit.ir.operators import MatMul
from edgekit.plan import Schedule

PHONE = compiler.generic_description("mali")


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("EDGEKIT_CACHE", str(tmp_path))


def plan(weight=1, device=PHONE, compile_graph=plan_cache.compile_graph, **options):
    graph = Builder()
    y = graph.add(graph.input("x", "float32", (100,)), np.arange(100, dtype="float32") * weight)
    return compile_graph(graph.finish({"y": y}), device, CompileOptions(**options))


def files():
    return set(plan_cache.folder().iterdir())


def test_an_equal_graph_gets_an_equal_plan_without_the_compiler(monkeypatch):
    first = plan()
    monkeypatch.setattr(compiler, "compile_graph", None)
    assert plan() == first


def test_a_weight_that_the_graph_holds_is_neither_cached_nor_copied():
    weights = np.arange(512 * 512, dtype="float32").reshape(512, 512)
    builder = Builder()
    graph = builder.finish(
        {"y": builder.apply(MatMul(), builder.input("x", "float32", (2, 512)), builder.constant(weights))}
    )
    (held,) = (value.data for value in graph.values if value.data is not None)
    for _ in range(2):
        memories = plan_cache.compile_graph(graph, PHONE, CompileOptions()).memories
        (blob,) = (each.blob for each in memories if each.role == "constant" and each.size_bytes >= weights.nbytes)
        assert np.shares_memory(np.asarray(blob), held)
    assert sum(path.stat().st_size for path in files()) < weights.nbytes / 4


def test_whatever_can_change_a_plan_changes_its_key(monkeypatch):
    plan()
    plan(weight=2)
    plan(device=replace(PHONE, max_work_group_size=32))
    plan(precision="fp16")
    plan(target="portable")
    plan(float_values=frozenset({0}))
    plan(tuning={"task": Schedule("variant")})
    monkeypatch.setattr(plan_cache, "_installation", list)
    plan()
    assert len(files()) == 8


def test_a_damaged_file_or_anothers_is_replaced():
    plan(weight=2)
    (other,) = files()
    plan()
    (own,) = files() - {other}
    expected = plan(compile_graph=compiler.compile_graph)
    shutil.copy(other, own)
    assert plan() == expected
    own.write_bytes(own.read_bytes()[:-1] + b"x")
    assert plan() == expected


def test_the_cache_is_bounded_and_can_be_cleaned(monkeypatch):
    plan()
    (first,) = files()
    monkeypatch.setattr(plan_cache, "KEPT_BYTES", size := first.stat().st_size)
    plan(weight=2)
    assert len(files()) == 1
    assert clean() == {"host": size} and not files()


@pytest.mark.parametrize("device", ["local", "native"])
def test_plans_and_binaries_are_private_even_where_they_were_left_open(tmp_path, monkeypatch, device):
    monkeypatch.setenv("EDGEKIT_CACHE", str(cache := tmp_path / "private"))
    for _ in range(2):
        deploy(convert("example"), device).close()
        assert {(path.suffix, path.stat().st_mode & 0o777) for path in cache.rglob("*")} == {
            ("", 0o700),
            (".ekm", 0o600),
            (".bin", 0o600),
        }
        for path in cache.rglob("*"):
            path.chmod(0o755)
