"""The Fourier transform of audio models, and the operators that make its result real again."""

import numpy as np

from edgekit.frontends.tflite.table import Complex, Ints, converts
from edgekit.ir import Builder, Value
from edgekit.ir.operators.base import require


def _basis(graph: Builder, length: int, inputs: int, outputs: int) -> Complex:
    """The first rows and columns of the matrix of a Fourier transform."""
    graph.reserve(32 * inputs * outputs)
    angles = -2 * np.pi / length * (np.outer(np.arange(inputs), np.arange(outputs)) % length)
    return Complex(graph.constant(np.cos(angles)), graph.constant(np.sin(angles)))


@converts("RFFT2D")
def real_fourier_transform(graph: Builder, x: Value, lengths: Ints) -> Complex:
    """As matrix products: audio frames are short enough for that."""
    require(x.rank >= 2 and len(lengths) == 2 and min(lengths) > 0, f"it cannot transform {x} at lengths of {lengths}")
    height, width = lengths
    x = graph.slice(x, {-2: slice(height), -1: slice(width)})
    rows = graph.reshape(x, (-1, x.shape[-1]))
    across = _basis(graph, width, x.shape[-1], width // 2 + 1)
    real, imaginary = (graph.reshape(graph.matmul(rows, part), (*x.shape[:-1], -1)) for part in across)
    if height == 1:
        return Complex(real, imaginary)
    cosines, sines = _basis(graph, height, height, x.shape[-2])
    return Complex(
        graph.subtract(graph.matmul(cosines, real), graph.matmul(sines, imaginary)),
        graph.add(graph.matmul(cosines, imaginary), graph.matmul(sines, real)),
    )


@converts("REAL")
def real_part(graph: Builder, x: Complex) -> Value:
    return x.real


@converts("IMAG")
def imaginary_part(graph: Builder, x: Complex) -> Value:
    return x.imaginary


@converts("COMPLEX_ABS")
def magnitude(graph: Builder, x: Complex) -> Value:
    return graph.unary("sqrt", graph.add(*(graph.multiply(part, part) for part in x)))
