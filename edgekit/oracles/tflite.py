"""A TFLite model in LiteRT."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import OpResolverType
from numpy.typing import NDArray

from edgekit.oracles import tflite_edits, tflite_file
from edgekit.oracles.interface import Tensors
from edgekit.oracles.tflite_session import OPTIMIZED, Session, part_of


class LiteRtOracle:
    """Quantised and dynamic-range layers run on LiteRT's float kernels, between its own conversions.

    Its kernels for them add errors of their own, which would hide real faults or pass for them.
    """

    name = "litert"
    in_float = tflite_edits.ARITHMETIC

    def __init__(self, path: Path, outputs: Sequence[str] = (), signature: str = "") -> None:
        self.notices: Sequence[str] = ()
        self._model = tflite_file.read_model(path)
        self._boundary = tflite_file.find_boundary(self._model, signature, outputs)
        subgraph = self._model.subgraphs[self._boundary.subgraph]
        self._indices = {name: index for index, name in enumerate(tflite_file.tensor_names(subgraph))}
        tensors = [tensor for each in self._model.subgraphs for tensor in each.tensors]
        self._has_state = any(tensor.isVariable or tensor.type == schema.TensorType.RESOURCE for tensor in tensors)
        self._session: Session | None = None
        self._entered = [self._boundary]
        """The signatures that have run. LiteRT may lack an operator of the others, so they are left out."""
        self._history: list[tuple[Tensors, int]] = []

    def run(self, inputs: Tensors, signature: str = "") -> dict[str, NDArray[Any]]:
        if signature and signature not in [each.signature for each in self._entered]:
            self._entered.append(tflite_file.find_boundary(self._model, signature, ()))
            self._session = None
        position = [each.signature for each in self._entered].index(signature) if signature else 0
        self._session = self._session or self._open(self._entered)
        outputs = self._session.run(inputs, position)
        if self._has_state:
            self._history.append(({name: np.array(array) for name, array in inputs.items()}, position))
        return outputs

    def trace(self, inputs: Tensors, names: Sequence[str]) -> dict[str, NDArray[Any]]:
        wanted = {name: self._indices[name] for name in names if name in self._indices}
        if not wanted:
            return {}
        session = self._open([replace(self._boundary, outputs=wanted), *self._entered[1:]])
        return {name: array for name, array in session.run(inputs).items() if not _may_be_clamped(array)}

    def reset(self) -> None:
        if self._has_state:
            self._session, self._history = None, []

    def _open(self, boundaries: Sequence[tflite_file.Boundary]) -> Session:
        """With the state that the runs so far have left."""
        model = part_of(self._model, boundaries)
        for subgraph in model.subgraphs:
            tflite_edits.compute_in_float(model, subgraph, self.in_float)
        session = Session(model, boundaries, _resolvers(self._model))
        for earlier in self._history:  # LiteRT cannot copy variables from one interpreter to another
            session.run(*earlier)
        return session


def _may_be_clamped(array: NDArray[Any]) -> bool:
    """LiteRT's plain kernels turn an infinity, such as a masked score, into the largest float. XNNPACK keeps it."""
    return array.dtype == np.float32 and bool((np.abs(array) == np.finfo(np.float32).max).any())


def _resolvers(model: Any) -> Sequence[OpResolverType]:
    """The same for a run and a trace. The reference kernels convert exactly, but are slow and lack a few operators."""
    steps = [(subgraph, operator) for subgraph in model.subgraphs for operator in subgraph.operators]
    computed = (subgraph.tensors[index] for subgraph, operator in steps for index in operator.outputs)
    names = {tflite_file.operator_name(model, operator) for _, operator in steps}
    # The reference kernel of local response normalisation leaves the last channel out of its window.
    if any(map(tflite_file.is_quantized, computed)) and "LOCAL_RESPONSE_NORMALIZATION" not in names:
        return (OpResolverType.BUILTIN_REF, *OPTIMIZED)
    return OPTIMIZED
