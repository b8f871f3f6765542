"""Activations, with Paddle's defaults."""

from edgekit.errors import UnsupportedModelError
from edgekit.frontends import recipes
from edgekit.frontends.paddle.operators.layout import channel_axis
from edgekit.frontends.paddle.table import converts
from edgekit.ir import Builder, Value
from edgekit.ir import operators as op

converts("relu")(recipes.relu)
converts("softsign")(recipes.softsign)


@converts("relu6")
def relu6(graph: Builder, x: Value, *, threshold: float = 6.0) -> Value:
    return graph.clip(x, 0, threshold)


@converts("hardtanh")
def hardtanh(graph: Builder, x: Value, *, t_min: float = 0.0, t_max: float = 24.0) -> Value:
    return graph.clip(x, t_min, t_max)


@converts("leaky_relu")
def leaky_relu(graph: Builder, x: Value, *, negative_slope: float = 0.02) -> Value:
    return recipes.leaky_relu(graph, x, negative_slope)


@converts("prelu")
def prelu(graph: Builder, x: Value, alpha: Value, *, data_format: str = "NCHW", mode: str = "all") -> Value:
    if mode == "element":
        return recipes.leaky_relu(graph, x, graph.reshape(alpha, x.shape[1:]))
    return recipes.leaky_relu(graph, x, recipes.along(graph, alpha, x, channel_axis(x, data_format)))


@converts("thresholded_relu")
def thresholded_relu(graph: Builder, x: Value, *, threshold: float = 1.0, value: float = 0.0) -> Value:
    return graph.select(graph.less(threshold, x), x, value)


@converts("elu")
def elu(graph: Builder, x: Value, *, alpha: float = 1.0) -> Value:
    return recipes.elu(graph, x, alpha)


@converts("celu")
def celu(graph: Builder, x: Value, *, alpha: float = 1.0) -> Value:
    return recipes.elu(graph, x, alpha, width=alpha)


@converts("selu")
def selu(graph: Builder, x: Value, *, scale: float = 1.0507009873554805, alpha: float = 1.6732632423543772) -> Value:
    return recipes.selu(graph, x, alpha, scale)


@converts("gelu")
def gelu(graph: Builder, x: Value, *, approximate: bool = False) -> Value:
    return graph.unary("gelu_tanh" if approximate else "gelu", x)


@converts("hardsigmoid")
def hardsigmoid(graph: Builder, x: Value, *, slope: float = 0.2, offset: float = 0.5) -> Value:
    return recipes.hard_sigmoid(graph, x, slope, offset)


@converts("hardswish")
def hardswish(graph: Builder, x: Value, *, threshold: float = 6.0, scale: float = 6.0, offset: float = 3.0) -> Value:
    if (threshold, scale, offset) != (6, 6, 3):
        raise UnsupportedModelError("Paddle's versions disagree on what other constants than 6, 6 and 3 mean")
    return graph.unary("hard_swish", x)


@converts("swish")
def swish(graph: Builder, x: Value, *, beta: float = 1.0) -> Value:
    if beta != 1:
        raise UnsupportedModelError("Paddle's versions disagree on what another beta than 1 means")
    return graph.unary("silu", x)


@converts("softplus")
def softplus(graph: Builder, x: Value, *, beta: float = 1.0, threshold: float = 20.0) -> Value:
    scaled = x if beta == 1 else graph.multiply(x, beta)
    curve = graph.unary("softplus", scaled)
    return graph.select(graph.less(threshold, scaled), x, curve if beta == 1 else graph.divide(curve, beta))


@converts("mish")
def mish(graph: Builder, x: Value, *, threshold: float = 20.0) -> Value:
    return graph.multiply(x, graph.unary("tanh", softplus(graph, x, threshold=threshold)))


@converts("logsigmoid")
def logsigmoid(graph: Builder, x: Value) -> Value:
    return graph.unary("negate", graph.unary("softplus", graph.unary("negate", x)))


@converts("tanh_shrink")
def tanh_shrink(graph: Builder, x: Value) -> Value:
    return graph.subtract(x, graph.unary("tanh", x))


@converts("hardshrink")
def hardshrink(graph: Builder, x: Value, *, threshold: float = 0.5) -> Value:
    return graph.select(graph.less(threshold, graph.unary("abs", x)), x, 0)


@converts("softshrink")
def softshrink(graph: Builder, x: Value, *, threshold: float = 0.5) -> Value:
    return graph.subtract(x, graph.clip(x, -threshold, threshold))


@converts("stanh")
def stanh(graph: Builder, x: Value, *, scale_a: float = 0.67, scale_b: float = 1.7159) -> Value:
    return graph.multiply(graph.unary("tanh", graph.multiply(x, scale_a)), scale_b)


@converts("softmax", log=False)
@converts("log_softmax", log=True)
def softmax(graph: Builder, x: Value, *, log: bool, axis: int = -1) -> Value:
    return graph.apply(op.Softmax(graph.axis(x, axis), log), x)


@converts("dropout")
def dropout(
    graph: Builder,
    x: Value,
    seed_tensor: Value | None = None,
    p: float = 0.5,
    *,
    is_test: bool = False,
    mode: str = "downgrade_in_infer",
) -> Value:
    if p and not is_test:
        raise UnsupportedModelError("it is in training mode: call eval() on the model before exporting it")
    return graph.multiply(x, 1 - p) if p and mode == "downgrade_in_infer" else x
