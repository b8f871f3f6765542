"""A source model's runtime, made to take what the converted model takes."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import numpy as np

from edgekit.conversion.pixels import normalize_pixels
from edgekit.errors import InputError, ModelError
from edgekit.frontends.request import DeclaredInput
from edgekit.ir import Array, Graph
from edgekit.modelfile.contents import Conversion
from edgekit.oracles.interface import NoReferenceError, Oracle, Tensors

BAD_INDEX = re.compile(r"out of (data )?(bounds|range)|invalid ind|indices element|expected >= 0 and <", re.IGNORECASE)
"""How the runtimes refuse an index. A model may compute a bad one from zeros and ones too."""


class ConvertedOracle:
    """Adds the frozen constants, normalises pixels and carries state. `run` advances that state; `trace` does not."""

    def __init__(
        self,
        name: str,
        start: Callable[[], Oracle],
        conversion: Conversion,
        declared: Mapping[str, DeclaredInput],
        graph: Graph,
    ) -> None:
        self.name = name
        self._start = start
        self._runtime: Oracle | None = None
        self._ran: set[str] = set()
        self._conversion = conversion
        self._declared = declared
        carried = [port for port in graph.inputs if port.name in conversion.state.values()]
        self._initial = {port.name: np.zeros(port.value.shape, port.dtype) for port in carried}
        self._state: Tensors = self._initial

    @property
    def notices(self) -> Sequence[str]:
        return self._runtime.notices if self._runtime else ()

    def run(self, inputs: Tensors, signature: str = "") -> dict[str, Array]:
        """Raises NoReferenceError when the runtime fails on the file, and InputError when it fails on these inputs."""
        try:
            outputs = self._started().run(self._source_inputs(inputs), signature)
        except NoReferenceError:
            raise
        except ModelError as error:
            self._runtime = None  # it may have crashed
            if signature in self._ran or BAD_INDEX.search(str(error)) or not self._always_fails(inputs, signature):
                raise InputError(f"the reference does not take these inputs. {error}") from error
            raise NoReferenceError(str(error)) from error
        self.name = self._started().name
        self._ran.add(signature)
        self._state = {target: outputs[output].copy() for output, target in self._conversion.state.items()}
        return outputs

    def trace(self, inputs: Tensors, names: Sequence[str]) -> dict[str, Array]:
        return self._started().trace(self._source_inputs(inputs), names)

    def reset(self) -> None:
        self._state = self._initial
        if self._runtime:
            self._runtime.reset()

    def _started(self) -> Oracle:
        try:
            self._runtime = self._runtime or self._start()
        except ModelError as error:
            raise NoReferenceError(str(error)) from error
        return self._runtime

    def _always_fails(self, inputs: Tensors, signature: str) -> bool:
        """Whether the runtime also fails on zeros and on ones, which nearly every model takes."""
        for fill in (0, 1):
            with suppress(ModelError):
                filled = {name: np.full_like(x, fill) for name, x in inputs.items()}
                self._start().run(self._source_inputs(filled), signature)
                return False
        return True

    def _source_inputs(self, inputs: Tensors) -> Tensors:
        feed = {**self._state, **inputs, **self._conversion.constants}
        if image := self._conversion.image_input:
            feed[image.name] = normalize_pixels(feed[image.name], image, self._declared[image.name])
        return feed
