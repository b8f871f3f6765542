"""The subgraph of a branch or a loop, as its converter gets it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from edgekit.frontends.onnx.builder import Item
from edgekit.frontends.onnx.ordering import Step, needed_steps
from edgekit.ir.operators.base import require


@dataclass(frozen=True)
class Body:
    inputs: Sequence[str]
    outputs: Sequence[str]
    steps: Sequence[Step]
    convert: Callable[[Sequence[Step], dict[str, Item]], list[Item]]

    def run(self, *given: Item) -> list[Item]:
        """Adds the nodes to the graph once more, and gives the outputs."""
        require(len(given) == len(self.inputs), f"its body takes {len(self.inputs)} inputs, not {len(given)}")
        return self.convert(self.steps, dict(zip(self.inputs, given, strict=True)))

    def deciding_part(self) -> "Body":
        """Of a Loop's body, what its condition needs in this step or a later one. The other outputs are None."""
        following = dict(zip(self.inputs[2:], self.outputs[1:], strict=False))
        wanted = {self.outputs[0]}
        while True:
            steps = needed_steps(self.steps, wanted)
            read = wanted.union(*(step.reads for step in steps))
            carried = {following[name] for name in read if name in following}
            if carried <= wanted:
                return replace(self, steps=steps)
            wanted |= carried
