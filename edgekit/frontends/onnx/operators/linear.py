"""Matrix products."""

from edgekit.frontends import recipes
from edgekit.frontends.onnx.builder import OnnxBuilder
from edgekit.frontends.onnx.table import converts
from edgekit.ir import Value
from edgekit.ir.operators.base import require
from edgekit.ir.values import FLOAT32


@converts("MatMul")
def matmul(graph: OnnxBuilder, a: Value, b: Value) -> Value:
    return graph.matmul(a, b)


def _scaled(graph: OnnxBuilder, x: Value, factor: float) -> Value:
    return x if factor == 1 else graph.multiply(x if x.is_float else graph.cast(x, FLOAT32), factor)


def _swapped(graph: OnnxBuilder, x: Value, flag: int) -> Value:
    return graph.move_axis(x, -1, -2) if flag and x.rank > 1 else x


@converts("Gemm")
def gemm(
    graph: OnnxBuilder,
    a: Value,
    b: Value,
    c: Value | None = None,
    *,
    alpha: float = 1,
    beta: float = 1,
    trans_a: int = 0,
    trans_b: int = 0,
) -> Value:
    require(a.rank and b.rank == 2, f"it cannot multiply {a} by {b}")
    product = graph.matmul(_swapped(graph, a, trans_a), _swapped(graph, b, trans_b))
    y = _scaled(graph, product, alpha)
    if c is not None and beta:
        terms = (y, _scaled(graph, c, beta))
        y = graph.add(*(terms if terms[0].dtype == terms[1].dtype else (graph.cast(each, FLOAT32) for each in terms)))
    return graph.cast(graph.reshape(y, product.shape), a.dtype)


@converts("com.microsoft.FusedMatMul")
def fused_matmul(
    graph: OnnxBuilder,
    a: Value,
    b: Value,
    *,
    alpha: float = 1,
    trans_a: int = 0,
    trans_b: int = 0,
    trans_batch_a: int = 0,
    trans_batch_b: int = 0,
) -> Value:
    a = _swapped(graph, graph.move_axis(a, 0, -2) if trans_batch_a else a, trans_a)
    b = _swapped(graph, graph.move_axis(b, 0, -2) if trans_batch_b else b, trans_b)
    return _scaled(graph, graph.matmul(a, b), alpha)


@converts("Einsum")
def einsum(graph: OnnxBuilder, *operands: Value, equation: str) -> Value:
    return recipes.einsum(graph, equation, operands)
