"""Inputs as people have them: tensor files, pictures, folders and label files, and the text that names them."""

from edgekit.inputs.images import Preprocessing
from edgekit.inputs.labels import Labels
from edgekit.inputs.samples import Sample, Samples
from edgekit.inputs.slots import Slot, shapes_with_inputs, slots_of_model, slots_of_source
from edgekit.inputs.tensors import read_tensors, write_npz

__all__ = [
    "Labels", "Preprocessing", "Sample", "Samples", "Slot", "read_tensors", "shapes_with_inputs", "slots_of_model",
    "slots_of_source", "write_npz",
]  # fmt: skip
