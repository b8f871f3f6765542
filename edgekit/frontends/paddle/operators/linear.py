"""Matrix products and recurrent layers."""

import math
from typing import Literal, NamedTuple

from edgekit.frontends import recipes
from edgekit.frontends.paddle.operators.movement import as_matrix
from edgekit.frontends.paddle.table import Values, converts
from edgekit.frontends.recipes.axes import transpose_matrices
from edgekit.ir import Builder, Value
from edgekit.ir import operators as op
from edgekit.ir.operators.base import require
from edgekit.ir.values import INT32


@converts("matmul", "legacy_matmul", "bmm")
def matmul(
    graph: Builder, x: Value, y: Value, *, transpose_x: bool = False, transpose_y: bool = False, alpha: float = 1.0
) -> Value:
    left = transpose_matrices(graph, x) if transpose_x else x
    product = graph.matmul(left, transpose_matrices(graph, y) if transpose_y else y)
    return product if alpha == 1 else graph.multiply(product, alpha)


@converts("matmul_with_flatten")
def matmul_with_flatten(
    graph: Builder, x: Value, y: Value, *, x_num_col_dims: int = 1, y_num_col_dims: int = 1
) -> Value:
    product = graph.matmul(as_matrix(graph, x, axis=x_num_col_dims), as_matrix(graph, y, axis=y_num_col_dims))
    return graph.reshape(product, (*x.shape[:x_num_col_dims], *y.shape[y_num_col_dims:]))


@converts("linear_v2")
def linear(graph: Builder, x: Value, weight: Value, bias: Value, *, transpose_weight: bool = False) -> Value:
    return graph.add(matmul(graph, x, weight, transpose_y=transpose_weight), bias)


@converts("addmm")
def addmm(graph: Builder, input: Value, x: Value, y: Value, *, beta: float = 1.0, alpha: float = 1.0) -> Value:
    return graph.add(matmul(graph, x, y, alpha=alpha), input if beta == 1 else graph.multiply(input, beta))


@converts("dot")
def dot(graph: Builder, x: Value, y: Value) -> Value:
    return graph.reduce("sum", graph.multiply(x, y), [-1], keep_axes=False)


@converts("einsum")
def einsum(graph: Builder, x: Values, *, equation: str) -> Value:
    return recipes.einsum(graph, equation, x)


class Cell(NamedTuple):
    kind: Literal["rnn", "gru", "lstm"]
    activations: tuple[str, ...]
    gates: tuple[int, ...]
    """Where each of the IR's gates is in Paddle's weights, which go r z c in a GRU and i f c o in an LSTM."""


CELLS = {
    "RNN_TANH": Cell("rnn", ("tanh",), (0,)),
    "RNN_RELU": Cell("rnn", ("relu",), (0,)),
    "GRU": Cell("gru", ("sigmoid", "tanh"), (1, 0, 2)),
    "LSTM": Cell("lstm", ("sigmoid", "tanh", "tanh"), (0, 3, 1, 2)),
}


@converts("rnn")
def rnn(
    graph: Builder,
    x: Value,
    pre_state: Values,
    weight_list: Values,
    sequence_length: Value | None = None,
    dropout_state_in: Value | None = None,
    *,
    mode: str,
    num_layers: int = 1,
    is_bidirec: bool = False,
) -> tuple[Value, Values, Values]:
    """x is (steps, batch, features). The weights are a pair for each layer and direction, and then their biases."""
    directions = 2 if is_bidirec else 1
    cells = num_layers * directions
    require(x.rank == 3 and len(weight_list) == 4 * cells, "its weights do not fit its layers")
    if sequence_length:
        recipes.check_lengths(graph, sequence_length, x.shape[0])
    lengths = sequence_length or graph.broadcast(graph.constant(x.shape[0], INT32), x.shape[1:2])
    last_states = []
    for layer in range(num_layers):
        outputs = []
        for index in range(layer * directions, (layer + 1) * directions):
            weights = [weight_list[2 * (start + index) + which] for start in (0, cells) for which in (0, 1)]
            states = [graph.gather(each, index, 0) for each in pre_state]
            reverse = index % directions == 1
            y, *states = _direction(graph, CELLS[mode], x, weights, states, graph.cast(lengths, INT32), reverse)
            outputs.append(y)
            last_states.append(states)
        x = graph.concat(outputs, 2)
    return x, [], [recipes.stack(graph, each, 0) for each in zip(*last_states, strict=True)]


def _direction(
    graph: Builder, cell: Cell, x: Value, weights: Values, states: Values, lengths: Value, reverse: bool
) -> tuple[Value, ...]:
    def reordered(tensor: Value) -> Value:
        gates = graph.reshape(tensor, (len(cell.gates), math.prod(tensor.shape) // len(cell.gates)))
        return graph.reshape(graph.gather(gates, cell.gates, 0), tensor.shape)

    input_weights, hidden_weights, input_bias, hidden_bias = map(reordered, weights)
    hidden, *rest = states
    width = hidden.shape[-1]
    if cell.kind == "gru":  # the candidate's bias is added before the reset gate scales it
        gate_bias, candidate_bias = recipes.split(graph, hidden_bias, [2 * width, width], 0)
        hidden_bias, rest = graph.pad(gate_bias, [0], [width]), [candidate_bias]
    elif cell.kind == "lstm":  # no peepholes
        rest = [states[1], graph.broadcast(graph.constant(0, x.dtype), (3 * width,))]
    projected = graph.add(matmul(graph, x, input_weights, transpose_y=True), graph.add(input_bias, hidden_bias))
    operator = op.Recurrent(cell.kind, cell.activations, reverse, linear_before_reset=cell.kind == "gru")
    return graph.apply_all(operator, projected, hidden_weights, hidden, lengths, *rest)
