"""Reads and writes `.ekm` files (docs/file-format.md)."""

from edgekit.modelfile.container import SIGNATURE, Encoded
from edgekit.modelfile.contents import Entry, ModelFile, StoredPlan
from edgekit.modelfile.reader import parse, read
from edgekit.modelfile.writer import encode_plan, serialize, write

__all__ = [
    "SIGNATURE", "Encoded", "Entry", "ModelFile", "StoredPlan", "encode_plan", "parse", "read", "serialize", "write",
]  # fmt: skip
