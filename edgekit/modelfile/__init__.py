"""Reads and writes `.ekm` files (docs/file-format.md)."""

from edgekit.modelfile.container import Encoded
from edgekit.modelfile.contents import Entry, ModelFile, StoredPlan
from edgekit.modelfile.reader import parse, read, read_plan
from edgekit.modelfile.writer import encode_plans, hash_graph, serialize, write

__all__ = [
    "Encoded", "Entry", "ModelFile", "StoredPlan", "encode_plans", "hash_graph", "parse", "read", "read_plan",
    "serialize", "write",
]  # fmt: skip
