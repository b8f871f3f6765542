"""Chooses what `auto` precision keeps in float, by simulating half storage with the interpreter.

No device takes part, so the choice holds for all of them. The simulation has no denormals, like Adreno.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from edgekit import compiler
from edgekit.compiler.options import CompileOptions
from edgekit.conversion import Model
from edgekit.deployment.input_checks import Inputs, route
from edgekit.errors import UsageError
from edgekit.ir import Array, Graph, Value
from edgekit.ir import operators as op
from edgekit.ir.values import FLOAT16, FLOAT32
from edgekit.modelfile import Entry
from edgekit.reference import evaluate, run_nodes
from edgekit.reference.interpreter import contents
from edgekit.verification import analysis
from edgekit.verification.generation import generate_inputs
from edgekit.verification.layers.rounding import HALF_LARGEST, HALF_SMALLEST, TINY
from edgekit.verification.tolerance import HALF

BUDGET = 0.2  # of the tolerance. Other inputs need the rest: at 0.6, new pictures took a text detector to 1.4
HEADROOM = 4.0
SAMPLES = 4  # ranges are measured on every input set, errors on so many
FIRST_GROUPS = 8
MOST_TRIALS = 48
GENERATED_SEED = 1_000_003  # so that verifying with generated inputs does not use the ones that were calibrated on
GUESSED = "`auto` was calibrated on generated inputs, and real ones may need more in float: give --calibrate"

Origin = tuple[str, str, bool]
"""What a tensor is known by at any shape: the signature, the source node, and whether it is that node's weights."""


@dataclass(frozen=True)
class Kept:
    """A tensor or weight that stays float."""

    entry: str
    nodes: tuple[str, ...]
    tensor: str
    reason: str


@dataclass(frozen=True)
class Calibration:
    model: Model
    kept: tuple[Kept, ...]
    half_fraction: float
    """Of the bytes that the float activations would take, the share that is in half. The least over the entries."""
    warnings: tuple[str, ...]
    origins: frozenset[Origin]
    """Of what real inputs showed to need float."""

    def applied_to(self, entry: Entry) -> Entry:
        """The same choice for the model at other shapes."""
        return _keeping(entry, set(_from_origins(entry, self.origins)))

    def to_json(self) -> dict[str, Any]:
        return {"half_fraction": self.half_fraction, "kept": [asdict(each) for each in self.kept]}


def calibrate(model: Model, inputs: Iterable[Inputs] | None = None, seed: int = 0) -> Calibration:
    """Sets `float_values` in every entry. One that no input fits gets generated ones, and keeps what the others do."""
    if not model.contents.has_weights:
        raise UsageError("an exported file cannot be calibrated. Use its source model")
    calibrators = {entry.name: Calibrator(entry.graph) for entry in model.contents.entries}
    for entry, arrays in route(model.contents.entries, () if inputs is None else inputs):
        calibrators[entry.name].observe(arrays)
    observed = [entry for entry in model.contents.entries if calibrators[entry.name].samples]
    chosen = {entry.name: calibrators[entry.name].choose() for entry in observed}
    origins = {
        entry.name: {each for value in chosen[entry.name] for each in _origins(entry, value)} for entry in observed
    }
    entries, kept, fractions = [], [], []
    for entry in model.contents.entries:
        calibrator, graph = calibrators[entry.name], entry.graph
        if entry.name not in chosen:
            for arrays in generate_inputs(graph, seed + GENERATED_SEED):
                calibrator.observe(arrays)
            chosen[entry.name] = calibrator.choose()
        elsewhere = {each for name, found in origins.items() if name != entry.name for each in found}
        reasons = dict.fromkeys(_from_origins(entry, elsewhere), "it is needed at another shape") | chosen[entry.name]
        entries.append(_keeping(entry, reasons))
        for value in filter(reasons.__contains__, calibrator.halves):
            tensor = f"{'output' if value.data is None else 'weights'} {value}"
            kept.append(Kept(entry.name, _sources(graph, value), tensor, reasons[value]))
        in_half = sum(value.size for value in calibrator.halves if value.data is None and value not in reasons)
        fractions.append(in_half / max(calibrator.activation_elements, 1))
    guessed = {entry.signature for entry in entries} - {entry.signature for entry in observed}
    warnings, everywhere = (GUESSED,) if guessed else (), frozenset[Origin]().union(*origins.values())
    return Calibration(model.with_entries(entries), tuple(kept), min(fractions), warnings, everywhere)


def _sources(graph: Graph, value: Value) -> tuple[str, ...]:
    return (graph.producers.get(value) or graph.consumers[value][0]).sources


def _origins(entry: Entry, value: Value) -> set[Origin]:
    return {(entry.signature, name, value.data is not None) for name in _sources(entry.graph, value)}


def _from_origins(entry: Entry, origins: Collection[Origin]) -> list[Value]:
    graph = entry.graph
    values = [*graph.producers, *(value for node in graph.nodes for value in analysis.weights_of(node))]
    return [
        value for value in values if value.dtype == FLOAT32 and any(each in origins for each in _origins(entry, value))
    ]


def _keeping(entry: Entry, values: Collection[Value]) -> Entry:
    return replace(entry, float_values=frozenset(i for i, value in enumerate(entry.graph.values) if value in values))


@dataclass(frozen=True, eq=False)
class Group:
    """Tensors that go into half or stay float together."""

    values: list[Value]
    error: float
    """The share of the tolerance that they take in half, by themselves."""

    @property
    def cost(self) -> int:
        return max(1, sum(value.size for value in self.values))

    @property
    def reason(self) -> str:
        company = "it" if len(self.values) == 1 else f"its group of {len(self.values)}"
        return f"in half, {company} takes {self.error:.0%} of the tolerance"


class Calibrator:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        plan = compiler.compile_graph(
            graph, compiler.generic_description("portable"), CompileOptions("portable", "fp16")
        )
        written = [(graph.values[each.value], each.dtype) for layer in plan.layers for each in layer.outputs]
        stored = {value for value, dtype in written if (value.dtype, dtype) == (FLOAT32, FLOAT16)}
        stored |= {value for node in graph.nodes for value in analysis.weights_of(node)}
        self.halves = [value for value in graph.values if value in stored]
        """What fp16 stores in half, in the order in which it is used."""
        self.activation_elements = sum(value.size for value in dict(written) if value.dtype == FLOAT32)
        self.samples: list[dict[Value, Array]] = []
        self._peaks = {value: _peak(value.data) for value in self.halves if value.data is not None}
        self._state: dict[Value, Array] = {}
        self._count = 0
        self._watched = _watched(graph)

    def observe(self, inputs: Mapping[str, Array]) -> None:
        arguments = analysis.arguments(self.graph, inputs, self._state)
        values = run_nodes(self.graph.nodes, arguments)
        self._state = analysis.following_state(self.graph, values)
        for value in self.graph.producers:  # another target may store a value that this plan fuses away
            if value.dtype == FLOAT32:
                self._peaks[value] = max(self._peaks.get(value, 0.0), _peak(values[value]))
        self._count += 1
        if self._count <= SAMPLES:
            self.samples.append(arguments)
        elif (slot := np.random.default_rng(self._count).integers(self._count)) < SAMPLES:  # a fair draw from a stream
            self.samples[slot] = arguments

    def choose(self) -> dict[Value, str]:
        """What stays float, and why."""
        reasons = {}
        for value, peak in self._peaks.items():
            if peak > HALF_LARGEST / HEADROOM:
                reasons[value] = f"reaches {peak:.3g}, and half ends at {HALF_LARGEST:.0f}"
            elif 0 < peak < TINY:
                reasons[value] = f"reaches only {peak:.3g}, and half loses what is below {HALF_SMALLEST:.1e}"
        for arguments in self.samples:
            exact = run_nodes(self.graph.nodes, arguments)
            reasons |= self._reduce_error(exact, [value for value in self.halves if value not in reasons])
        return reasons

    def _reduce_error(self, exact: Mapping[Value, Array], halves: list[Value]) -> dict[Value, str]:
        """Keeps in float the groups that cause the most error for their size, until the rest is within the budget."""

        def suffices(kept: Sequence[Group]) -> bool:
            floats = {value for group in kept for value in group.values}
            return self._error(exact, [value for value in halves if value not in floats]) <= BUDGET

        if suffices([]):
            return {}
        groups = sorted(self._groups(exact, halves), key=lambda each: -(each.error**2) / each.cost)
        for count in range(1, len(groups) + 1):
            kept, expected = groups[:count], math.hypot(*(each.error for each in groups[count:]))
            if expected <= 1.5 * BUDGET and suffices(kept):
                break
        return {value: group.reason for group in kept for value in group.values}

    def _groups(self, exact: Mapping[Value, Array], halves: list[Value]) -> list[Group]:
        """Tensors of like size, with the error that each group causes alone.

        A group is split again and again while it is both harmful and costly: a cheap one can stay float as it is.
        """

        def measured(values: Sequence[Value], parts: int) -> list[Group]:
            size = max(1, -(-len(values) // parts))
            groups = [list(values[start : start + size]) for start in range(0, len(values), size)]
            return [Group(group, self._error(exact, group)) for group in groups]

        by_size = sorted(halves, key=lambda value: value.size)
        groups = measured([value for value in by_size if value.data is None], FIRST_GROUPS)
        groups += measured([value for value in by_size if value.data is not None], FIRST_GROUPS // 2)
        for _ in range((MOST_TRIALS - len(groups)) // 2):
            divisible = [each for each in groups if len(each.values) > 1 and each.error >= BUDGET / 4]
            if not divisible:
                break
            worst = max(divisible, key=lambda each: min(each.error, 1) * each.cost)
            groups.remove(worst)
            groups += measured(worst.values, 2)
        return groups

    def _error(self, exact: Mapping[Value, Array], halves: Collection[Value]) -> float:
        """With these values in half, the most of its tolerance that a watched one uses.

        Decisions keep their exact results: a near tie goes either way in any precision.
        """
        rounded = set(halves)
        changed = {value: _through_half(value.data) for value in rounded if value.data is not None}
        for node in self.graph.nodes:
            results = [exact[value] for value in node.outputs]
            touched = not changed.keys().isdisjoint(node.inputs) and not analysis.decides(node)
            if touched:
                results = evaluate(node.operator, [changed.get(each, contents(each, exact)) for each in node.inputs])
            for value, result in zip(node.outputs, results, strict=True):
                if value in rounded or touched:
                    changed[value] = _through_half(result) if value in rounded else result
        watched = filter(changed.__contains__, self._watched)
        usages = [HALF.usage(self.graph, value, changed[value], exact[value]).max(initial=0) for value in watched]
        return min(float(max(usages, default=0)), 1e6)


def _watched(graph: Graph) -> set[Value]:
    """The float results, the logits behind probabilities (which can be flat), and the floats behind choices."""
    pending = [
        *graph.results,
        *(x for node in graph.nodes if isinstance(node.operator, analysis.ORDERING) for x in node.inputs),
    ]
    seen = set()
    while pending:
        value = pending.pop()
        node = graph.producers.get(value)
        if node and value not in seen:
            seen.add(value)
            if not value.is_float or analysis.is_probability(node) or isinstance(node.operator, op.View):
                pending += node.inputs
    return {value for value in seen if value.is_float}


def _peak(array: Array) -> float:
    return float(np.abs(array).max(initial=0, where=np.isfinite(array)))


@np.errstate(over="ignore")
def _through_half(array: Array) -> Array:
    return np.where(np.abs(array) < HALF_SMALLEST, 0, array.astype(np.float16)).astype(np.float32)
