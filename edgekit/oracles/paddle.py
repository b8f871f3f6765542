"""A Paddle model in Paddle Inference, on the CPU and with its graph optimisations off."""

import json
import re
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgekit.errors import ModelError
from edgekit.oracles.interface import Tensors

with warnings.catch_warnings(action="ignore"):  # it asks for ccache, which only its extension builder uses
    import paddle
    from paddle import inference
    from paddle.base.proto import framework_pb2

paddle.disable_signal_handler()

VALUE_NAME = re.compile(r".*_(\d+)(?:\.(\d+))?")
"""What the frontend calls a value of a JSON program: its number, then its position if it is in a list."""


class PaddleOracle:
    name = "paddle"

    def __init__(self, path: Path, outputs: Sequence[str] = (), signature: str = "") -> None:
        """`path` is the program's file."""
        self._path = path
        self._program = path.read_bytes()
        self._is_json = self._program.lstrip().startswith(b"{")
        self._outputs = tuple(outputs)
        self._predictor = self._load(self._outputs)

    def run(self, inputs: Tensors) -> dict[str, NDArray[Any]]:
        return self._predict(self._predictor, inputs, self._outputs)

    def trace(self, inputs: Tensors, names: Sequence[str]) -> dict[str, NDArray[Any]]:
        return self._predict(self._load(names), inputs, names) if names else {}

    def reset(self) -> None:
        """An inference program keeps no state."""

    def _load(self, outputs: Sequence[str]) -> Any:
        """A predictor of these tensors, or of the model's own outputs."""
        program = self._program
        if outputs:
            program = _fetching_from_json(program, outputs) if self._is_json else _fetching(program, outputs)
        folder = self._path.parent
        combined = [self._path.with_suffix(".pdiparams"), folder / "__params__", folder / "params"]
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch, "model.json" if self._is_json else "model.pdmodel")
            file.write_bytes(program)
            config = inference.Config()
            config.set_prog_file(str(file))
            if weights := next((each for each in combined if each.is_file()), None):
                config.set_params_file(str(weights))
            else:
                config.set_model(str(folder))
            config.disable_glog_info()
            config.disable_onednn() if hasattr(config, "disable_onednn") else config.disable_mkldnn()
            config.switch_ir_optim(False)
            config.enable_new_ir(self._is_json)
            config.enable_new_executor(self._is_json)
            try:
                return inference.create_predictor(config)
            except Exception as error:  # its C++ errors arrive as many Python types
                raise ModelError(f"Paddle cannot load {self._path}: {_summary(error)}") from error

    def _predict(self, predictor: Any, inputs: Tensors, names: Sequence[str]) -> dict[str, NDArray[Any]]:
        try:
            for name in predictor.get_input_names():
                predictor.get_input_handle(name).copy_from_cpu(np.asarray(inputs[name], order="C"))
            predictor.run()
            return {name: predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()}
        except Exception as error:
            raise ModelError(f"Paddle cannot run {self._path}: {_summary(error)}") from error


def _summary(error: Exception) -> str:
    """Without the Python and C++ stacks that Paddle puts in front."""
    found = re.findall(r"^\s*(\(?\w+Error\)?:.*|\(\w+\) .*)", str(error), re.MULTILINE)
    return str(found[-1] if found else error).strip()


def _fetching(data: bytes, names: Sequence[str]) -> bytes:
    """A ProgramDesc that fetches these tensors instead, and computes only what they need."""
    program = framework_pb2.ProgramDesc.FromString(data)
    block = program.blocks[0]
    template = next(each for each in block.ops if each.type == "fetch")
    wanted, kept = set(names), []
    for operation in reversed(block.ops):
        if operation.type == "feed" or any(wanted.intersection(slot.arguments) for slot in operation.outputs):
            wanted.update(name for slot in operation.inputs for name in slot.arguments)
            kept.append(operation.SerializeToString())
    fetches = []
    for column, name in enumerate(names):
        template.inputs[0].arguments[:] = [name]
        next(each for each in template.attrs if each.name == "col").i = column
        fetches.append(template.SerializeToString())
    del block.ops[:]
    block.ops.extend(map(framework_pb2.OpDesc.FromString, [*reversed(kept), *fetches]))
    return bytes(program.SerializeToString())


def _fetching_from_json(data: bytes, names: Sequence[str]) -> bytes:
    """A JSON program that fetches these tensors instead."""
    document = json.loads(data)
    block = document["program"]["regions"][0]["blocks"][0]
    computed = [each for each in block["ops"] if each["#"] != "p"]
    results = {result["%"]: result for each in computed for result in each["O"]}
    named = {
        attribute["AT"]["D"]: each["I" if each["#"] == "1.fetch" else "O"][0]["%"]
        for each in computed
        for attribute in each["A"]
        if attribute["N"] == "name" and each["#"] in ("1.fetch", "1.data", "1.feed")
    }
    block["ops"] = [each for each in block["ops"] if each["#"] != "1.fetch"]
    unused = max(map(int, re.findall(rb'"%":\s*(\d+)', data))) + 1

    def append(kind: str, operand: int, declared: Any, **attributes: tuple[str, Any]) -> int:
        listed = [{"N": name, "AT": {"#": form, "D": value}} for name, (form, value) in attributes.items()]
        result = {"%": unused + len(block["ops"]), "TT": declared}
        block["ops"].append({"#": kind, "A": listed, "I": [{"%": operand}], "O": [result], "OA": []})
        return int(result["%"])

    for column, name in enumerate(names):
        number, member = (named[name], None) if name in named else VALUE_NAME.findall(name)[0]
        number, declared = int(number), results[int(number)]["TT"]
        if member:
            declared = declared["D"][int(member)]
            number = append("0.slice", number, declared, index=("0.a_i32", int(member)))
        append("1.fetch", number, declared, name=("0.a_str", name), col=("0.a_i32", column))
    return json.dumps(document).encode()
