"""Models whose signatures share a variable, and what LiteRT gives when they take turns."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from tests.frontends.tflite.models import Subgraph, Tensor, floats, operator, save

INITIAL = [1.0, 2.0, 3.0]
INIT, BODY, CONDITION = range(3)
"""The subgraphs that are no signature."""


def vector():
    return Tensor(fields={"shape": [3]})


def _handle(name="total"):
    return operator("VAR_HANDLE", out=Tensor("resource"), container="", sharedName=name)


def _signature(kind, initializes):
    x, y, old, handle = floats(3), vector(), vector(), _handle()
    (total,) = handle.outputs
    read, negate = operator("READ_VARIABLE", total, out=old), operator("NEG", x, out=y)
    operators = {
        "add": [read, operator("ADD", old, x, out=y), operator("ASSIGN_VARIABLE", total, y, out=[])],
        "read": [read, operator("MUL", old, x, out=y)],
        "write": [negate, operator("ASSIGN_VARIABLE", total, x, out=[])],  # no output depends on the variable
        "clear": [negate, operator("ASSIGN_VARIABLE", total, [0.0, 0.0, 0.0], out=[])],
        "loop": [
            negate,
            operator("WHILE", 0, total, out=["int32", "resource"], condSubgraphIndex=CONDITION, bodySubgraphIndex=BODY),
        ],
        "apart": [negate],
        "reset": [operator("ASSIGN_VARIABLE", total, [0.0, 0.0, 0.0], out=[])],
    }[kind]
    once = [operator("CALL_ONCE", out=[], initSubgraphIndex=INIT)] * initializes
    return Subgraph([*once, handle, *operators], inputs=[x], outputs=[y] * (kind != "reset"))


def _helpers():
    """The loop doubles the variable twice, through a handle that it is given."""
    handle, step, total, old, new = _handle(), Tensor("int32"), Tensor("resource"), vector(), vector()
    following = operator("ADD", step, 1)
    doubling = [
        operator("READ_VARIABLE", total, out=old),
        operator("ADD", old, old, out=new),
        operator("ASSIGN_VARIABLE", total, new, out=[]),
    ]
    return [
        Subgraph([handle, operator("ASSIGN_VARIABLE", *handle.outputs, INITIAL, out=[])]),
        Subgraph([*doubling, following], inputs=[step, total], outputs=[*following.outputs, total]),
        Subgraph([operator("LESS", step, 2, out="bool")], inputs=[step, total]),
    ]


def save_signatures(folder, *kinds, initializing=None):
    """Each takes x and gives y; "reset" gives nothing. Those in `initializing`, or all, have the CALL_ONCE."""
    subgraphs = [_signature(kind, initializing is None or kind in initializing) for kind in kinds]
    signatures = [(kind, CONDITION + 1 + index, ["x"], ["y"] * (kind != "reset")) for index, kind in enumerate(kinds)]
    return save(folder, *_helpers(), *subgraphs, signatures=signatures)


def turns(path, kinds, rounds=3):
    """(signature, inputs, LiteRT's y) for each prediction."""
    litert, random = Interpreter(str(path)), np.random.default_rng(0)
    feeds = [(kind, {"x": random.standard_normal(3, np.float32)}) for kind in kinds * rounds]
    return [(kind, feed, litert.get_signature_runner(kind)(**feed)["y"]) for kind, feed in feeds]
