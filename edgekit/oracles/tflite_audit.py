"""Says where LiteRT's integer kernels, which an app would run, leave the float kernels that serve as the reference.

LiteRT is compared with itself, each layer on the same inputs, so nothing of edgekit's import enters the finding.
"""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgekit.errors import ModelError
from edgekit.oracles import tflite_edits, tflite_file
from edgekit.oracles.interface import Tensors
from edgekit.oracles.isolated import IsolatedOracle
from edgekit.oracles.tflite import LiteRtOracle
from edgekit.oracles.tflite_session import OPTIMIZED, Session, part_of

ROUNDING_SHARE = 0.01
"""Of a type's range. An integer kernel that stays this close only rounds otherwise, which needs no notice."""
REFERENCE = "The reference is LiteRT's float kernels between the file's own scales"


class AuditedOracle(LiteRtOracle):
    """The integer kernels run in a further process, since they may abort where the float kernels do not."""

    def __init__(self, path: Path, outputs: Sequence[str] = (), signature: str = "") -> None:
        super().__init__(path, outputs, signature)
        self._start_audit = partial(IsolatedOracle, f"{__name__}:KernelAudit", path, outputs)
        self._audits: dict[str, IsolatedOracle | None] = {}
        """By signature. None where there is nothing to audit, or the kernels have failed."""
        self._findings: dict[str, Sequence[str]] = {}

    def run(self, inputs: Tensors, signature: str = "") -> dict[str, NDArray[Any]]:
        outputs, signature = super().run(inputs, signature), signature or self._boundary.signature
        try:
            if signature not in self._audits:
                subgraph = self._model.subgraphs[tflite_file.find_boundary(self._model, signature, ()).subgraph]
                self._audits[signature] = self._start_audit(signature) if _layers(self._model, subgraph) else None
            if audit := self._audits[signature]:
                audit.run(inputs)
                self._findings[signature] = audit.notices
        except ModelError as error:
            self._audits[signature] = None
            self._findings[signature] = [f"LiteRT's integer kernels fail: {error}. {REFERENCE}"]
        self.notices = [notice for found in self._findings.values() for notice in found]
        return outputs

    def reset(self) -> None:
        super().reset()
        for audit in filter(None, self._audits.values()):
            audit.reset()


class KernelAudit:
    """Runs each quantised layer on both kernels. It gives no outputs, only notices."""

    name = "litert"

    def __init__(self, path: Path, outputs: Sequence[str] = (), signature: str = "") -> None:
        self._model = tflite_file.read_model(path)
        self._boundary = tflite_file.find_boundary(self._model, signature, outputs)
        self._departures: dict[str, int] = {}
        """The most steps so far, by layer."""
        self.reset()

    @property
    def notices(self) -> Sequence[str]:
        if not self._departures:
            return ()
        layer, steps = max(self._departures.items(), key=lambda each: each[1])
        return [
            f"LiteRT's integer kernels depart from its float kernels in {len(self._departures)} layer(s), by up to "
            f"{steps} steps in {layer}, so an app that runs LiteRT gets other numbers. {REFERENCE}"
        ]

    def run(self, inputs: Tensors, signature: str = "") -> dict[str, NDArray[Any]]:
        arrays = self._session.run(inputs)
        for layer in self._layers:
            real, integer = arrays[f"float {layer}"], arrays[f"integer {layer}"]
            steps = int(np.abs(np.subtract(real, integer, dtype=np.int64)).max(initial=0))
            if steps > ROUNDING_SHARE * 256**real.itemsize:
                self._departures[layer] = max(steps, self._departures.get(layer, 0))
        return {}

    def reset(self) -> None:
        model = part_of(self._model, [self._boundary])
        subgraph = model.subgraphs[self._boundary.subgraph]
        self._layers = _layers(model, subgraph)
        for each in model.subgraphs:
            tflite_edits.compute_in_float(model, each, tflite_edits.ARITHMETIC)
        outputs: dict[str, int] = {}
        for layer, operator in self._layers.items():
            twin = _twin(subgraph, operator)
            subgraph.operators.append(twin)
            outputs |= {f"float {layer}": operator.outputs[0], f"integer {layer}": twin.outputs[0]}
        self._session = Session(model, [replace(self._boundary, outputs=outputs or self._boundary.outputs)], OPTIMIZED)


def _layers(model: Any, subgraph: Any) -> dict[str, Any]:
    """The operators that the reference runs in float, by what a notice calls them."""
    names = tflite_file.tensor_names(subgraph)
    return {
        f"{tflite_file.operator_name(model, each)} {names[each.outputs[0]]!r}": each
        for each in subgraph.operators
        if tflite_edits.is_quantized_layer(model, subgraph, each, tflite_edits.ARITHMETIC)
    }


def _twin(subgraph: Any, operator: Any) -> Any:
    """The same operator on the same inputs, with outputs and state of its own."""

    def own(index: int) -> int:
        subgraph.tensors.append(subgraph.tensors[index])
        return len(subgraph.tensors) - 1

    twin = copy.copy(operator)
    twin.inputs = [own(each) if each >= 0 and subgraph.tensors[each].isVariable else each for each in operator.inputs]
    twin.outputs = list(map(own, operator.outputs))
    return twin
