"""A source model's runtime, made to take what the converted model takes."""

from collections.abc import Mapping, Sequence

import numpy as np

from edgekit.conversion.pixels import normalize_pixels
from edgekit.frontends.request import DeclaredInput
from edgekit.ir import Array, Graph
from edgekit.modelfile.contents import Conversion
from edgekit.oracles.interface import Oracle, Tensors


class ConvertedOracle:
    """Adds the frozen constants, normalises pixels and carries state. `run` advances that state; `trace` does not."""

    def __init__(
        self, runtime: Oracle, conversion: Conversion, declared: Mapping[str, DeclaredInput], graph: Graph
    ) -> None:
        self.name = runtime.name
        self._runtime = runtime
        self._conversion = conversion
        self._declared = declared
        carried = [port for port in graph.inputs if port.name in conversion.state.values()]
        self._initial = {port.name: np.zeros(port.value.shape, port.dtype) for port in carried}
        self._state: Tensors = self._initial

    def run(self, inputs: Tensors) -> dict[str, Array]:
        outputs = self._runtime.run(self._source_inputs(inputs))
        self._state = {target: outputs[output].copy() for output, target in self._conversion.state.items()}
        return outputs

    def trace(self, inputs: Tensors, names: Sequence[str]) -> dict[str, Array]:
        return self._runtime.trace(self._source_inputs(inputs), names)

    def reset(self) -> None:
        self._state = self._initial
        self._runtime.reset()

    def _source_inputs(self, inputs: Tensors) -> Tensors:
        feed = {**self._state, **inputs, **self._conversion.constants}
        if image := self._conversion.image_input:
            feed[image.name] = normalize_pixels(feed[image.name], image, self._declared[image.name])
        return feed
