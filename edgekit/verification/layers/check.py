"""Judges what one layer wrote, given what it read."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgekit.ir import Array, Node, Value
from edgekit.ir import operators as op
from edgekit.ir.graph import kind
from edgekit.ir.values import FLOAT16
from edgekit.reference.interpreter import contents
from edgekit.verification.analysis import LINEAR, chooses, is_ordering, mixes, run_segment, weights_of
from edgekit.verification.arithmetic import HALF_LARGEST, HALF_SMALLEST, HALF_STEP, TINY, half_slack
from edgekit.verification.distances import beyond, distance, largest, peers
from edgekit.verification.layers.rounding import SUM_SHARE, slack_of
from edgekit.verification.report.results import Kind
from edgekit.verification.running.memories import POISON
from edgekit.verification.scale import own_scale


@dataclass(frozen=True)
class LayerCheck:
    nodes: list[Node]
    given: Mapping[Value, Array]
    """The layer's inputs as the device holds them, in their stored types."""
    half_weights: bool
    half_math: bool

    @cached_property
    def values(self) -> dict[Value, Array]:
        """What the interpreter makes of the device's inputs."""
        return {**self.given, **run_segment(self.nodes, self.given)}

    def judge(self, value: Value, actual: Array) -> tuple[Kind, str] | None:
        """What is wrong with one output, if anything."""
        expected = contents(value, self.values)
        error = distance(actual, expected)
        allowed = storage_error(actual, expected)
        summing = [node for node in self.nodes if mixes(node) and node.outputs[0].shape == value.shape]
        if value.is_float and summing:
            scale = own_scale(summing[0], self.values[summing[0].outputs[0]], self.values)
            allowed = allowed + np.fmin(scale, peers(expected)) * (HALF_STEP / 2 if self._weights else SUM_SHARE / 4)
        if (wrong := beyond(error, allowed)).any() and value in self._slack:  # most layers never pay for the slack
            wrong = beyond(error, allowed + self._slack[value])
        return self._diagnose(actual, expected, error, wrong) if wrong.any() else None

    def choices(self, written: Mapping[Value, Array]) -> dict[Value, Array]:
        """What the layer chose, and from which operands.

        A comparison or a rounding inside a kernel leaves no record. It is taken to have gone the way that brings the
        layer's result closest to what was written.
        """
        values, found = {**self.values, **written}, dict[Value, Array]()
        for position, node in enumerate(self.nodes):
            if not chooses(node):
                continue
            after = self.nodes[position + 1 :]
            result = self.nodes[-1].outputs[0]
            fused = result in written and all(
                isinstance(each.operator, op.Elementwise) and each.output.shape == result.shape for each in after
            )
            if after and fused and not is_ordering(node) and node.output.shape == result.shape:
                values |= _likeliest(node, after, values, written[result])
            found |= {each: contents(each, values) for each in (*node.inputs, *node.outputs) if each.data is None}
        return found | {each: written[each] for each in found.keys() & written.keys()}

    def tiny_tensor(self, actual: Array, expected: Array) -> str:
        """Says which of the layer's half tensors is too small for half as a whole, if any."""
        tensors = [("values", expected)] if actual.dtype == FLOAT16 else []
        for name, array in [*tensors, *(("weights", contents(each, {})) for each in self._weights)]:
            if 0 < largest(array) < TINY:
                return f"its {name} reach only {largest(array):.3g}, and half loses what is below {HALF_SMALLEST:.1e}"
        return ""

    @cached_property
    def _weights(self) -> list[Value]:
        return [value for node in self.nodes for value in weights_of(node)] if self.half_weights else []

    @cached_property
    def _half_operands(self) -> list[Value]:
        products = [node for node in self.nodes if isinstance(node.operator, (*LINEAR, op.Attention))]
        return [value for node in products for value in node.inputs[:3] if self.half_math and value.is_float]

    @cached_property
    def _slack(self) -> dict[Value, Array]:
        shares = {value: 0.0 for value, array in self.given.items() if array.dtype == FLOAT16}
        shares |= dict.fromkeys(self._weights, HALF_STEP / 2) | dict.fromkeys(self._half_operands, HALF_STEP)
        doubts = {value: half_slack(contents(value, self.values), share) for value, share in shares.items()}
        return slack_of(self.nodes, self.values, doubts)

    def _diagnose(self, actual: Array, expected: Array, error: Array, wrong: Array) -> tuple[Kind, str]:
        count = f"{np.count_nonzero(wrong)} of its {wrong.size} elements"
        place = tuple(map(int, np.unravel_index(np.argmax(np.where(wrong, error, -1)), wrong.shape)))
        if (np.ascontiguousarray(actual[wrong]).view(np.uint8) == POISON).all() and actual.dtype.kind == "f":
            return "kernel", f"it left {count} unwritten, the first at {list(place)}"
        tensors = [("values", expected[wrong])] if actual.dtype == FLOAT16 else []
        tensors += [("weights", contents(value, {})) for value in self._weights]
        if self._half_operands and not np.isfinite(actual).all():
            tensors += [("operands", contents(value, self.values)) for value in self._half_operands]
            tensors += [("sums", self.values[node.outputs[0]]) for node in self.nodes if mixes(node)]
        for name, array in tensors:
            if (peak := float(np.abs(array).max(initial=0, where=np.isfinite(array)))) > HALF_LARGEST:
                return "overflow", f"its {name} reach {peak:.3g}, and half ends at {HALF_LARGEST:.0f}"
        if tiny := self.tiny_tensor(actual, expected):
            return "underflow", tiny
        worst = f"at {list(place)} it gives {actual[place].item():.7g} for {expected[place].item():.7g}"
        return "kernel", f"on the device's own inputs {count} are wrong: {worst}"


def storage_error(actual: Array, expected: Array) -> Array | float:
    """What writing the expected values in the actual ones' type may change."""
    return half_slack(expected, HALF_STEP) if actual.dtype == FLOAT16 else 0.0


@np.errstate(all="ignore")
def _likeliest(node: Node, after: list[Node], values: Mapping[Value, Array], actual: Array) -> dict[Value, Array]:
    """The choice of an elementwise node that best explains the result of the nodes after it, and their values."""

    def run(choice: Array) -> dict[Value, Array]:
        return run_segment(after, {**values, node.output: choice}) | {node.output: choice}

    def error(choice: Array) -> Array:
        return distance(actual, run(choice)[after[-1].output])

    ours = best = values[node.output]
    least = error(ours)
    if not least.any():
        return run(ours)
    for other in [~ours] if ours.dtype == bool else [ours - 1, ours + 1, *([-ours] if kind(node) == "sign" else [])]:
        closer = (theirs := error(np.asarray(other))) < least / 2
        best, least = np.where(closer, other, best), np.where(closer, theirs, least)
    return run(best)
