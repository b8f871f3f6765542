"""A Paddle model in Paddle's executor, on the CPU.

Not in Paddle Inference: even with its optimisations off, version 3.3 fails on sound JSON programs, such as
those without weights.
"""

import itertools
import json
import os
import re
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgekit.errors import ModelError
from edgekit.oracles.interface import Tensors

os.environ.setdefault("GLOG_minloglevel", "2")  # keeps Paddle's log of every run off stderr
with warnings.catch_warnings(action="ignore"):  # it asks for ccache, which only its extension builder uses
    paddle = import_module("paddle")  # so that type checks do not depend on whether this extra is installed
    framework_pb2 = import_module("paddle.base.proto.framework_pb2")

paddle.disable_signal_handler()

VALUE_NAME = re.compile(r".*_(\d+)(?:\.(\d+))?")
"""What the frontend calls a value of a JSON program: its number, then its position if it is in a list."""


class PaddleOracle:
    name = "paddle"
    notices = ()

    def __init__(self, path: Path, outputs: Sequence[str] = (), signature: str = "") -> None:
        """`path` is the program's file."""
        self._path = path
        self._session = _Session(path, outputs)

    def run(self, inputs: Tensors, signature: str = "") -> dict[str, NDArray[Any]]:
        return self._session.run(inputs)

    def trace(self, inputs: Tensors, names: Sequence[str]) -> dict[str, NDArray[Any]]:
        return _Session(self._path, names).run(inputs) if names else {}

    def reset(self) -> None:
        """An inference program keeps no state."""


class _Session:
    """A loaded program that gives these tensors, or else the model's own outputs."""

    def __init__(self, path: Path, outputs: Sequence[str]) -> None:
        data = path.read_bytes()
        self._path = path
        self._is_json = data.lstrip().startswith(b"{")
        self._scope = paddle.static.Scope()
        with self._static_mode(), tempfile.TemporaryDirectory() as scratch:
            data, self._names, weights = (_edit_json if self._is_json else _edit_protobuf)(data, outputs)
            Path(scratch, "model.json" if self._is_json else "model.pdmodel").write_bytes(data)
            Path(scratch, "model.pdiparams").write_bytes(_combined_weights(path, weights))
            self._executor = paddle.static.Executor(paddle.CPUPlace())
            loaded = paddle.static.load_inference_model(str(Path(scratch, "model")), self._executor)
        self._program, self._inputs, self._targets = loaded

    def run(self, inputs: Tensors) -> dict[str, NDArray[Any]]:
        with self._static_mode():
            feed = {name: np.array(inputs[name], order="C") for name in self._inputs}
            results = self._executor.run(self._program, feed=feed, fetch_list=self._targets)
        return {name: np.array(result, order="C") for name, result in zip(self._names, results, strict=True)}

    @contextmanager
    def _static_mode(self) -> Iterator[None]:
        """Paddle's mode and variables are global, and the caller may be using Paddle too."""
        representation = paddle.pir_utils.IrGuard() if self._is_json else paddle.pir_utils.OldIrGuard()
        try:
            with warnings.catch_warnings(action="ignore"), representation, paddle.static.scope_guard(self._scope):
                yield
        except Exception as error:  # its C++ errors arrive as many Python types, behind a long stack
            found = re.findall(r"^\s*(\w+Error:.*|\(\w+\) .*)", str(error), re.MULTILINE)
            raise ModelError(f"Paddle cannot run {self._path}: {found[-1] if found else error}") from error


def _combined_weights(path: Path, names: set[str]) -> bytes:
    """The model's one file of weights. Files that hold one each are joined into that form."""
    for file in (path.with_suffix(".pdiparams"), path.parent / "__params__", path.parent / "params"):
        if file.is_file():
            return file.read_bytes()
    return b"".join(file.read_bytes() for file in sorted(path.parent.iterdir(), key=str) if file.name in names)


def _edit_protobuf(data: bytes, outputs: Sequence[str]) -> tuple[bytes, list[str], set[str]]:
    """A ProgramDesc that computes only these tensors, the names of what it fetches, and those of its weights."""
    program = framework_pb2.ProgramDesc.FromString(data)
    block = program.blocks[0]
    fetches = [each for each in block.ops if each.type == "fetch"]
    fetches.sort(key=lambda each: _column(each).i)
    names = list(dict.fromkeys(outputs or [each.inputs[0].arguments[0] for each in fetches]))
    wanted, kept = set(names), []
    for operation in reversed(block.ops):
        if operation.type == "feed" or any(wanted.intersection(slot.arguments) for slot in operation.outputs):
            wanted.update(name for slot in operation.inputs for name in slot.arguments)
            kept.append(operation.SerializeToString())
    kept.reverse()
    for column, name in enumerate(names):
        fetches[0].inputs[0].arguments[:], _column(fetches[0]).i = [name], column
        kept.append(fetches[0].SerializeToString())
    del block.ops[:]
    block.ops.extend(map(framework_pb2.OpDesc.FromString, kept))
    return program.SerializeToString(), names, {each.name for each in block.vars if each.persistable}


def _column(fetch: Any) -> Any:
    return next(each for each in fetch.attrs if each.name == "col")


def _edit_json(data: bytes, outputs: Sequence[str]) -> tuple[bytes, list[str], set[str]]:
    """A JSON program that fetches these tensors, the names of what it fetches, and those of its weights."""
    document = json.loads(data)
    operations = document["program"]["regions"][0]["blocks"][0]["ops"]
    weights = {each["A"][3] for each in operations if each["#"] == "p"}
    types = {result["%"]: result["TT"] for each in operations if each["#"] != "p" for result in each["O"]}
    types |= {each["O"]["%"]: each["O"]["TT"] for each in operations if each["#"] == "p"}
    fetches = sorted((each for each in operations if each["#"] == "1.fetch"), key=lambda each: _attribute(each, "col"))
    fetched = {_attribute(each, "name"): each["I"][0]["%"] for each in fetches}
    numbers = {_attribute(each, "name"): each["O"][0]["%"] for each in operations if each["#"] == "1.data"} | fetched
    members = {each["I"][0]["%"]: each["O"] for each in operations if each["#"] == "0.split"}
    unused = itertools.count(max(map(int, re.findall(rb'"%":\s*(\d+)', data))) + 1)
    kept = [each for each in operations if each["#"] != "1.fetch"]
    operations[:] = [sound for each in kept for sound in _with_sound_kernel(each, types, unused)]

    def append(kind: str, operand: int, declared: Any, **attributes: tuple[str, Any]) -> int:
        number = next(unused)
        operations.append(_operation(kind, [operand], {"%": number, "TT": declared}, **attributes))
        return number

    names = list(outputs or fetched)
    for column, name in enumerate(names):
        number, member = (numbers[name], "") if name in numbers else VALUE_NAME.findall(name)[0]
        number, declared = int(number), types[int(number)]
        if member and number in members:  # through a second name, Paddle would not know to keep it unchanged
            number, declared = members[number][int(member)]["%"], declared["D"][int(member)]
        elif member:
            declared = declared["D"][int(member)]
            number = append("0.slice", number, declared, index=("0.a_i32", int(member)))
        append("1.fetch", number, declared, name=("0.a_str", f"fetched_{column}"), col=("0.a_i32", column))
    return json.dumps(document).encode(), names, weights


def _with_sound_kernel(operation: Any, types: dict[int, Any], unused: Iterator[int]) -> list[Any]:
    """In a JSON program Paddle 3.3 runs dequantize_linear with quantize_linear's kernel. Older operators stand in."""
    if operation["#"] != "1.dequantize_linear" or _attribute(operation, "only_observer"):
        return [operation]
    x, scale, result = operation["I"][0]["%"], operation["I"][1]["%"], operation["O"][0]
    axis, bits, largest = (_attribute(operation, name) for name in ("quant_axis", "bit_length", "qmax"))
    if axis < 0:
        return [_operation("1.fake_dequantize_max_abs", [x, scale], result, max_range=("0.a_f32", float(largest)))]
    scales = next(unused)
    return [
        _operation("0.combine", [scale], {"%": scales, "TT": {"#": "0.t_vec", "D": [types[scale]]}}),
        _operation(
            "1.fake_channel_wise_dequantize_max_abs",
            [x, scales],
            result,
            quant_bits=("0.a_array", [{"#": "0.a_i32", "D": bits}]),
            quant_axis=("0.a_i32", axis),
            x_num_col_dims=("0.a_i32", 1),
        ),
    ]


def _operation(kind: str, operands: Sequence[int], result: Any, **attributes: tuple[str, Any]) -> Any:
    """An attribute is its type and its value."""
    listed = [{"N": name, "AT": {"#": form, "D": value}} for name, (form, value) in attributes.items()]
    return {"#": kind, "A": listed, "I": [{"%": each} for each in operands], "O": [result]}


def _attribute(operation: Any, name: str) -> Any:
    return next(each["AT"]["D"] for each in operation["A"] if each["N"] == name)
