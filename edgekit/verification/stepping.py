"""Hands a device's records to the judge of layers, one at a time."""

from collections.abc import Collection, Mapping

from edgekit.ir import Array, Graph, Value
from edgekit.verification.distances import same
from edgekit.verification.layers.sequence import Carried, LayerSequence
from edgekit.verification.running.device import Prediction
from edgekit.verification.running.memories import result_placements


def step_through(
    graph: Graph,
    prediction: Prediction,
    exact: Mapping[Value, Array],
    given: Collection[str] = (),
    left: Carried | None = None,
) -> LayerSequence:
    sequence = LayerSequence(graph, prediction.plan, exact, given, left)
    for record in prediction.layers():
        sequence.take(record)
    for placement in result_placements(graph, prediction.plan):
        sequence.take_result(placement, prediction.read(placement))
    return sequence


def first_unsteady_layer(prediction: Prediction, sequence: LayerSequence) -> int | None:
    """The first layer that gives another result when the plan runs up to it without a pause."""
    for index, (layer, written) in enumerate(zip(prediction.plan.layers, sequence.written, strict=True)):
        if not all(map(same, prediction.unpaused(layer), written)):
            return index
    return None
