"""The memory objects that a model's plans share on `local`: constants, state and the scratch pool."""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import pyopencl as cl

from edgekit.plan import Memory, Plan


def image_format(half: bool) -> cl.ImageFormat:
    return cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.HALF_FLOAT if half else cl.channel_type.FLOAT)


@dataclass
class Allocation:
    handle: Any
    size_bytes: int


class Memories:
    """An allocation lasts while a plan holds it."""

    def __init__(self, context: cl.Context) -> None:
        self.scratch_generation = 0
        """Counts the scratch buffers that were replaced by larger ones."""
        self._context = context
        self._shared: WeakValueDictionary[Hashable, Allocation] = WeakValueDictionary()

    def acquire(self, plan: Plan, fill: Callable[[Memory, Any], None]) -> list[Allocation]:
        """One for each of the plan's memories. `fill` gets each constant or state that is new, and its handle."""
        allocations = []
        for memory, key in zip(plan.memories, _keys(plan), strict=True):
            if not (allocation := self._shared.get(key)):
                allocation = self._allocate(memory)
                if memory.role != "scratch":
                    fill(memory, allocation.handle)
                self._shared[key] = allocation
            elif allocation.size_bytes < memory.size_bytes:
                allocation.handle, allocation.size_bytes = self._allocate(memory).handle, memory.size_bytes
                self.scratch_generation += 1
            allocations.append(allocation)
        return allocations

    def _allocate(self, memory: Memory) -> Allocation:
        flags = cl.mem_flags.READ_ONLY if memory.role == "constant" and not memory.packing else cl.mem_flags.READ_WRITE
        if image := memory.image:
            size = (image.width, image.height)
            return Allocation(cl.create_image(self._context, flags, image_format(image.half), size), memory.size_bytes)
        return Allocation(cl.Buffer(self._context, flags, memory.size_bytes), memory.size_bytes)


def _keys(plan: Plan) -> list[Hashable]:
    """Every plan's largest scratch buffer is the pool's first, and so on down. An image is shared at its exact size."""
    keys: list[Hashable] = [key or object() for key in plan.memory_keys]
    ranks: Counter[Hashable] = Counter()
    for index, memory in sorted(enumerate(plan.memories), key=lambda item: -item[1].size_bytes):
        if memory.role == "scratch":
            keys[index] = (memory.image, ranks[memory.image])
            ranks[memory.image] += 1
    return keys
