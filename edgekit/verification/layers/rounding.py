"""How far rounding alone can move the result of a few nodes, on the inputs at hand.

One tolerance for all layers is too wide for most and too narrow wherever terms cancel or an element lies beside a
threshold. So each value gets a slack for each element, which is carried through the nodes by shaking their inputs.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from edgekit.ir import Array, Node, Value
from edgekit.ir import operators as op
from edgekit.ir.graph import kind
from edgekit.ir.operators.elementwise import FLOAT_FUNCTIONS
from edgekit.ir.values import FLOAT16
from edgekit.reference import evaluate
from edgekit.reference.functions import saturate
from edgekit.reference.interpreter import contents
from edgekit.verification.analysis import LINEAR, ROUNDINGS, exact_values, mixes
from edgekit.verification.arithmetic import HALF_STEP, half_slack, rounds, saturates
from edgekit.verification.distances import FLOAT_SMALLEST, distance, largest, peers, unmasked_magnitude
from edgekit.verification.scale import own_scale

OPERATION_SHARE = 4e-6  # OpenCL allows its functions up to 16 steps of 1.2e-7
FUNCTION_ERROR = 1e-6  # absolute: the tail of erf or of a sigmoid is a difference of numbers near 1
SUM_SHARE = 5e-5  # of the result's scale, for any order of summing, Winograd's included
QUANTISE_STEPS = 1e-3  # a zero point may be added before rounding
DEVIATIONS = 3.0  # a rounding error's deviation is under half its bound, so this is over six of them


@np.errstate(all="ignore")
def slack_of(nodes: Sequence[Node], values: Mapping[Value, Array], doubts: Mapping[Value, Array]) -> dict[Value, Array]:
    """The slack of every output of `nodes`. `doubts` adds to it, or gives it for their inputs and weights."""
    slack, exact = dict(doubts), exact_values(nodes, values)
    random = np.random.default_rng(0)
    for node in nodes:
        arrays = [_widened(contents(value, values)) for value in node.inputs]
        shakes = [slack.get(x, 0) + (0.0 if x in exact else _operand_error(node, x, values)) for x in node.inputs]
        results = [_widened(values[value]) for value in node.outputs]
        spreads: Sequence[Array | float]
        if isinstance(node.operator, LINEAR):
            spreads = [_linear_spread(node, arrays, shakes, results[0])]
        else:
            spreads = _shaken_spreads(node, arrays, shakes, random)
        for value, spread, result in zip(node.outputs, spreads, results, strict=True):
            error = 0.0 if value in exact and value.dtype != FLOAT16 else _result_error(node, value, result, values)
            slack[value] = np.broadcast_to(np.asarray(spread + error + doubts.get(value, 0), np.float32), value.shape)
    return slack


def _widened(array: Array) -> Array:
    return array.astype(np.float32) if array.dtype == FLOAT16 else array


def _operand_error(node: Node, value: Value, values: Mapping[Value, Array]) -> Array | float:
    """Rounding inside a node is as if its operands had been a little different. One addition rounds its result."""
    if not (value.is_float and value.data is None and rounds(node)) or kind(node) in ("add", "subtract"):
        return 0.0
    error = OPERATION_SHARE * unmasked_magnitude(values[value])
    if isinstance(node.operator, op.Quantize) and value is node.inputs[0]:
        return error + QUANTISE_STEPS * unmasked_magnitude(contents(node.inputs[1], values))
    return error


def _result_error(node: Node, value: Value, result: Array, values: Mapping[Value, Array]) -> Array | float:
    if not value.is_float:
        return 0.0
    error: Array | float = half_slack(result, HALF_STEP) if value.dtype == FLOAT16 else 0.0
    if not rounds(node):
        return error
    error = error + OPERATION_SHARE * np.abs(np.nan_to_num(result)) + FLOAT_SMALLEST
    if mixes(node) or isinstance(node.operator, op.Random):
        return np.asarray(error + SUM_SHARE * own_scale(node, result, values) + FUNCTION_ERROR * saturates(node))
    return np.asarray(error + FUNCTION_ERROR * (kind(node) in FLOAT_FUNCTIONS - ROUNDINGS))


def _linear_spread(node: Node, arrays: Sequence[Array], shakes: Sequence[Array | float], result: Array) -> Array:
    """Independent errors add as squares. Equal weights all round the same way, which scales the result instead."""
    spread = np.zeros(result.shape, np.float32)
    tops = [largest(array) or 1.0 for array in arrays]  # squares are taken of shares of these, so that none underflows
    for index, shake in enumerate(shakes):
        if np.any(shake):
            shares = [unmasked_magnitude(array) / top for array, top in zip(arrays, tops, strict=True)]
            shares[index] = np.broadcast_to(np.divide(shake, tops[index]), arrays[index].shape)
            squares = [np.square(each, dtype=np.float32) for each in shares]
            spread += DEVIATIONS * np.sqrt(evaluate(node.operator, squares)[0]) * tops[0] * tops[1]
            spread += min(float(np.max(shares[index])), HALF_STEP) * unmasked_magnitude(result)
    return spread


def _shaken_spreads(
    node: Node, arrays: Sequence[Array], shakes: Sequence[Array | float], random: np.random.Generator
) -> list[Array | float]:
    """How far the outputs move when each input in turn moves by its slack."""
    totals: list[Array | float] = [0.0] * len(node.outputs)
    if not any(np.any(shake) for shake in shakes):
        return totals
    steady = evaluate(node.operator, arrays)
    # Where errors add up, one pattern of signs may cancel by chance, and few outputs give few chances.
    patterns = 1 if isinstance(node.operator, op.Elementwise) or steady[0].size > 4096 else 8
    for index, shake in enumerate(shakes):
        moves = [np.zeros(result.shape, np.float32) for result in steady]
        for moved in _moved(arrays[index], shake, patterns if np.any(shake) else 0, random):
            results = evaluate(node.operator, [*arrays[:index], moved, *arrays[index + 1 :]])
            for move, result, before in zip(moves, results, steady, strict=True):
                np.fmax(move, np.nan_to_num(distance(result, before), posinf=0), out=move, casting="unsafe")
        totals = [total + (2 * peers(move) if mixes(node) else move) for total, move in zip(totals, moves, strict=True)]
    return totals


def _moved(array: Array, shake: Array | float, patterns: int, random: np.random.Generator) -> Iterator[Array]:
    for _ in range(patterns):
        shift = shake * (2 * random.integers(2, size=array.shape, dtype=np.int8) - 1)
        for moved in (array + shift, array - shift):
            if array.dtype.kind == "b":
                yield array ^ (shift != 0)
            elif array.dtype.kind == "f":
                yield np.asarray(moved, array.dtype)
            else:
                yield np.where(shift != 0, saturate(moved, array.dtype), array)
