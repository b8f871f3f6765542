"""Tiny ONNX models, from ONNX's text form."""

import onnx

DOUBLE = "net (float[batch, width] x) => (float[batch, width] y) { y = Add(x, x) }"
RUNNING_SUM = """
net (float[batch, width] x, float[batch, 1] total) => (float[batch, 1] sum) {
  axes = Constant<value_ints=[1]>()
  part = ReduceSum(x, axes)
  sum = Add(part, total)
}"""


def save(folder, text, name="net.onnx"):
    onnx.save(parse(text), folder / name)
    return folder / name


def parse(text):
    return onnx.parser.parse_model('<ir_version: 9, opset_import: ["": 17]>' + text)
