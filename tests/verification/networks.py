"""Small ONNX models, in which each node has the name of its first output."""

from dataclasses import replace

import numpy as np
import onnx
import onnx.parser

from edgekit.conversion import convert
from edgekit.modelfile import StoredPlan


def normal(*shape, scale=1.0, seed=0):
    return (np.random.default_rng([seed, *shape]).standard_normal(shape) * scale).astype(np.float32)


def write(path, text, **constants):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 19, "com.microsoft" : 1]> g {text}')
    for node in model.graph.node:
        node.name = node.output[0]
    for name, data in constants.items():
        array = np.float32(data) if isinstance(data, float) else np.asarray(data)
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    onnx.save(model, path)
    return path


def network(folder, text, **constants):
    return convert(write(folder / "network.onnx", text, **constants))


RESIDUAL = """(float[1,3,24,24] x) => (float[1,10] logits) {
    stem = Conv<pads=[1,1,1,1]>(x, w0, b0)  stem_relu = Relu(stem)
    expand = Conv(stem_relu, w1, b1)  expand_relu = Relu(expand)
    depthwise = Conv<pads=[1,1,1,1], group=18>(expand_relu, w2, b2)  depthwise_relu = Relu(depthwise)
    project = Conv(depthwise_relu, w3)  sum = Add(project, stem_relu)
    pool = GlobalAveragePool(sum)  flat = Flatten(pool)  logits = MatMul(flat, w4)
}"""
RESIDUAL_WEIGHTS = {
    "w0": normal(6, 3, 3, 3, scale=0.3), "b0": normal(6), "w1": normal(18, 6, 1, 1, scale=0.4), "b1": normal(18),
    "w2": normal(18, 1, 3, 3, scale=0.3), "b2": normal(18, seed=1), "w3": normal(6, 18, 1, 1, scale=0.3),
    "w4": normal(6, 10),
}  # fmt: skip


def chain(folder, *gains):
    """Convolutions `c0`, `c1`, ... with a ReLU after each but the last. Each multiplies magnitudes by its gain."""
    lines, x = [], "x"
    for index in range(len(gains)):
        lines.append(f"c{index} = Conv({x}, w{index}, b{index}) r{index} = Relu(c{index})")
        x = f"r{index}"
    last = len(gains) - 1
    text = f"(float[1,8,12,12] x) => (float[1,8,12,12] c{last}) {{ {' '.join(lines).rsplit(f' r{last} =')[0]} }}"
    weights = {f"w{i}": normal(8, 8, 1, 1, scale=gain / 2, seed=i) for i, gain in enumerate(gains)}
    biases = {f"b{i}": normal(8, scale=0.1 * scale, seed=i) for i, scale in enumerate(np.cumprod(gains))}
    return network(folder, text, **weights, **biases)


def with_entry(model, **changes):
    return replace(model, contents=replace(model.contents, entries=(replace(model.entry(), **changes),)))


def with_plan(model, plan, device):
    return with_entry(model, plans=(StoredPlan(plan, device.description.key),))
