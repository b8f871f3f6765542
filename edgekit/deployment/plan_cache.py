"""Compiled plans on the host, so that a model that was deployed before starts without the compiler."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import accumulate
from pathlib import Path

from edgekit import compiler, modelfile
from edgekit.compiler.options import CompileOptions
from edgekit.errors import ModelError
from edgekit.files import PACKAGE, bundled, cache_file, cache_folder
from edgekit.ir import Graph
from edgekit.modelfile import StoredPlan
from edgekit.plan import DeviceDescription, Memory, Plan

KEPT_BYTES = 2**31  # past this, the plans that were used longest ago are removed


def folder() -> Path:
    return cache_folder() / "plans"


def compile_graph(graph: Graph, device: DeviceDescription, options: CompileOptions) -> Plan:
    """As the compiler's, but a plan from the cache has no `Layer.alternatives`. A bad cache costs only time."""
    settings = (replace(options, float_values=frozenset(), tuning={}), sorted(options.float_values))
    graph_hash, weights = modelfile.hash_graph(graph)
    key = repr((graph_hash, device, settings, sorted(options.tuning.items()), _installation()))
    path = folder() / f"{hashlib.sha256(key.encode()).hexdigest()}.ekm"
    with suppress(ModelError):
        plan = modelfile.read_plan(path, path.stem, weights)
        with suppress(OSError):
            path.touch()
        return plan
    plan = compiler.compile_graph(graph, device, options)

    def is_in_graph(memory: Memory) -> bool:
        """Such a weight is not cached: whoever reads the plan has it."""
        return memory.role == "constant" and memory.blob_hash in weights

    with suppress(OSError):
        with cache_file(path) as stream:
            file = modelfile.encode_plans([StoredPlan(plan)], path.stem, is_in_graph)
            stream.writelines(file.pieces())
        _trim()
    return plan


@cache
def _installation() -> list[tuple[str, int]]:
    """Changes whenever edgekit's code does, which its version number does not while it is being worked on."""
    sources = sorted([*PACKAGE.rglob("*.py"), *bundled("cl_kernels").rglob("*")])
    return [(str(path), path.stat().st_mtime_ns) for path in sources]


def _trim() -> None:
    newest_first = sorted(folder().glob("?" * 64 + ".ekm"), key=lambda path: -path.stat().st_mtime)
    for path, total in zip(newest_first, accumulate(path.stat().st_size for path in newest_first), strict=True):
        if total > KEPT_BYTES:
            path.unlink()
