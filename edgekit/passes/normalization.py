"""Recognises spelled-out layer, instance and RMS normalisation, whose squares would overflow in half."""

from edgekit.ir import Graph, Node, Shape, Value
from edgekit.ir import operators as op
from edgekit.passes.patterns import Product, as_product, scalar
from edgekit.passes.rewriter import Rewriter, origin_of, rewrite

Statistic = tuple[Value, Shape, bool]
"""(x, axes, centered): what a variance is of, or what a deviation is from."""


def recognize_normalizations(graph: Graph) -> Graph:
    return rewrite(graph, _recognize)


def _recognize(graph: Rewriter, node: Node) -> Value | None:
    if node.operator == op.Binary("add"):
        return _distributed(graph, *node.inputs) or _distributed(graph, *node.inputs[::-1])
    product = as_product(graph, origin_of(node))
    if not product or not (found := _inverse_deviation(graph, product)):
        return None
    spread, x, normalize = found
    for factor, exponent in product.exponents.items():
        is_deviation = _centered(graph, factor) == (x, normalize.axes) if normalize.centered else factor is x
        if exponent == 1 and is_deviation:
            y = _times_the_rest(graph, graph.apply(normalize, x), product, {spread, factor})
            return y and graph.broadcast(y, node.output.shape)
    return None


def _distributed(graph: Rewriter, scaled: Value, offset: Value) -> Value | None:
    """TensorFlow's x * s + (beta - mean * s), where s is gamma over the standard deviation; beta may be missing."""
    match graph.origin(scaled), graph.origin(offset):
        case (op.Binary("multiply"), *pair), (op.Binary("subtract"), beta, shift):
            for x, factor in (pair, pair[::-1]):
                product = as_product(graph, graph.origin(factor))
                found = product and _inverse_deviation(graph, product)
                if product and found and found[1] is x and found[2].centered:
                    spread, _, normalize = found
                    match graph.origin(shift):
                        case op.Binary("multiply"), a, b if factor in (a, b):
                            if _mean(graph, a if b is factor else b) == (x, normalize.axes):
                                y = _times_the_rest(graph, graph.apply(normalize, x), product, {spread})
                                return y and graph.broadcast(graph.add(y, beta), _joint_shape(scaled, offset))
    return None


def _joint_shape(*values: Value) -> Shape:
    return op.Binary("add").infer(values)[0].shape


def _times_the_rest(graph: Rewriter, y: Value, product: Product, used: set[Value]) -> Value | None:
    for factor, exponent in product.exponents.items():
        if factor not in used:
            if abs(exponent) != 1:
                return None
            y = graph.binary("multiply" if exponent == 1 else "divide", y, factor)
    return y if product.coefficient == 1 else graph.multiply(y, product.coefficient)


def _inverse_deviation(graph: Rewriter, product: Product) -> tuple[Value, Value, op.Normalize] | None:
    """The factor (variance + epsilon) ** -0.5, the tensor that it is of, and the operator that it belongs to."""
    for spread, exponent in product.exponents.items():
        variance, epsilon = spread, 0.0
        match graph.origin(spread):
            case op.Binary("add"), first, second if (number := scalar(second)) is not None:
                variance, epsilon = first, number
        if exponent == -0.5 and (found := _variance(graph, variance)):
            x, axes, centered = found
            return spread, x, op.Normalize(axes, epsilon, centered)
    return None


def _variance(graph: Rewriter, value: Value) -> Statistic | None:
    match graph.origin(value):
        case op.Reduce("mean", axes), squares if deviation := _squared(graph, squares):
            x, centered_axes = _centered(graph, deviation) or (deviation, None)
            return (x, axes, True) if centered_axes == axes else (deviation, axes, False)
        case op.Binary("subtract"), mean_square, squared_mean if mean := _squared(graph, squared_mean):
            first, second = _mean(graph, mean), _mean(graph, mean_square)
            if first and second and first == (_squared(graph, second[0]), second[1]):
                # Keras subtracts the mean first, and then still computes the variance in this way.
                inner = _centered(graph, first[0])
                return (*(inner if inner and inner[1] == first[1] else first), True)
        case op.Binary("maximum"), variance, floor if scalar(floor) == 0:
            return _variance(graph, variance)
    return None


def _squared(graph: Rewriter, value: Value) -> Value | None:
    match graph.origin(value):
        case op.Binary("multiply"), Value() as a, Value() as b if a is b:
            return a
    return None


def _mean(graph: Rewriter, value: Value) -> tuple[Value, Shape] | None:
    match graph.origin(value):
        case op.Reduce("mean", axes), x:
            return x, axes
    return None


def _centered(graph: Rewriter, value: Value) -> tuple[Value, Shape] | None:
    """(x, axes) where the value is x less its mean over those axes."""
    match graph.origin(value):
        case op.Binary("subtract"), x, mean if (found := _mean(graph, mean)) and found[0] is x:
            return found
    return None
