"""Checks a model against a source file that it was not converted from, whether or not the inputs reach a difference."""

import hashlib
from collections.abc import Sequence

from edgekit import compiler
from edgekit.compiler.options import CompileOptions
from edgekit.ir import Graph
from edgekit.modelfile import Entry
from edgekit.plan import DeviceDescription, Layer, Plan
from edgekit.reference.interpreter import contents
from edgekit.verification.distances import beyond, distance, magnitude
from edgekit.verification.report.results import Fault, layer_fault

FOLDING_SHARE = 1e-5  # constants that another machine folded may be rounded otherwise
AGAIN = "convert or export it again"


def constant_fault(stored: Graph, fresh: Graph) -> Fault | None:
    """Finds a constant that differs between two graphs of one structure."""
    for ours, theirs in zip(stored.values, fresh.values, strict=True):
        if ours.data is None:
            continue
        data = contents(theirs, {})
        if beyond(distance(ours.data, data), FOLDING_SHARE * magnitude(data) * ours.is_float).any():
            sources = tuple(name for node in stored.consumers[ours][:1] for name in node.sources)
            return Fault("import", f"a constant of {ours} is not the one in the reference: {AGAIN}", sources)
    return None


def packed_fault(entry: Entry, plan: Plan, fresh: Graph, device: DeviceDescription) -> Fault | None:
    """An exported file has only packed weights. The reference's are packed in the same way, and must be equal."""
    is_generic = not next(each.device_key for each in entry.plans if each.plan is plan)
    schedules = {layer.task: layer.schedule for layer in plan.layers if layer.task and layer.schedule}
    kept = entry.float_values if plan.precision == "auto" and entry.float_values else frozenset[int]()
    options = CompileOptions(plan.target, plan.precision, kept, schedules)
    other = compiler.compile_graph(fresh, compiler.generic_description(plan.target) if is_generic else device, options)
    if len(other.layers) != len(plan.layers):
        return Fault("import", f"the file is not what this reference exports to, so its weights may differ: {AGAIN}")
    ours, theirs = _digests(plan), _digests(other)
    for index, (layer, twin) in enumerate(zip(plan.layers, other.layers, strict=True)):
        if _operands(plan, layer, ours) != _operands(other, twin, theirs):
            stale = f"the file was exported from another model, whose weights differ here: {AGAIN}"
            return layer_fault(plan, index, "import", stale)
    if sorted(ours) != sorted(theirs):
        return Fault("import", f"the file was exported from another model, whose constants differ: {AGAIN}")
    return None


def _digests(plan: Plan) -> list[bytes]:
    return [hashlib.sha256(memory.data).digest() if memory.data is not None else b"" for memory in plan.memories]


def _operands(plan: Plan, layer: Layer, digests: Sequence[bytes]) -> list[bytes]:
    """What a layer's kernels are given besides activations: weights, and numbers by value."""
    arguments = (each for dispatch in plan.dispatches[layer.start : layer.stop] for each in dispatch.arguments)
    return [each if isinstance(each, bytes) else digests[each] for each in arguments]
