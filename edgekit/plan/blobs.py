"""Keeps one copy on the host of the bytes that several plans hold."""

from dataclasses import replace
from weakref import WeakValueDictionary

from edgekit.plan.program import Memory, Plan


class BlobPool:
    """A blob is remembered while some plan holds it."""

    def __init__(self) -> None:
        self._blobs: WeakValueDictionary[str, memoryview] = WeakValueDictionary()

    def share(self, plan: Plan) -> Plan:
        """An equal plan, with the blobs of earlier plans wherever they are equal to its own."""
        return replace(plan, memories=tuple(map(self._share, plan.memories)))

    def _share(self, memory: Memory) -> Memory:
        if memory.blob is None:
            return memory
        blob = self._blobs.setdefault(memory.blob_hash, memoryview(memory.blob))
        packing = memory.packing
        shared = replace(memory, packing=replace(packing, source=blob)) if packing else replace(memory, data=blob)
        return shared.knowing_hash(memory.blob_hash)
