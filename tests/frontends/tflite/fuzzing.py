"""Mutates TFLite models, as bytes and as structures. Anything but a graph or a refusal is a finding."""

import random
import struct

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edgekit.conversion import convert
from edgekit.errors import ConverterError, EdgekitError
from tests.frontends.mutation import NUMBERS, mutated_bytes
from tests.frontends.tflite.cases import CASES
from tests.frontends.tflite.models import Subgraph, build, given, operator, pack, weights
from tests.frontends.tflite.test_control import accumulator, branches, counting_loop
from tests.frontends.tflite.test_tensors import sparse


def seed_models(folder, every=1):
    densify = Subgraph([operator("DENSIFY", sparse(weights(6, 16), (2, 2)))])
    programs = [counting_loop(2), accumulator(assigns=True), branches(given([True])), [densify]]
    seeds = [pack(build(Subgraph([case]))) for case in CASES[::every]]
    return seeds + [pack(build(*each)) for each in programs] * (len(seeds) // 20)


def places(tree):
    """Each field of the schema's objects, and each element of their short vectors."""
    holder = vars(tree) if hasattr(tree, "Pack") else tree
    for key in list(holder) if isinstance(holder, dict) else range(min(len(holder), 12)):
        if isinstance(holder[key], np.ndarray):
            holder[key] = holder[key].tolist()
        if holder[key] is not None:
            yield holder, key
        if isinstance(holder[key], list) or hasattr(holder[key], "Pack"):
            yield from places(holder[key])


def mutated_structure(content, draw):
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    for _ in range(draw.randint(1, 2)):
        holder, key = draw.choice(list(places(model)))
        if isinstance(holder[key], float):
            holder[key] = draw.choice([0.0, -1.0, 1e-30, 1e30, np.inf, np.nan])
        elif isinstance(holder[key], int) and draw.random() < 0.85:
            holder[key] = draw.choice([*NUMBERS, *range(20)])
        elif isinstance(holder, list):
            holder[key : key + 1] = [holder[key]] * draw.choice([0, 2])
        else:
            holder[key] = None
    try:
        return pack(model)
    except (TypeError, struct.error):  # the field cannot hold that
        return mutated_bytes(content, draw)


def fuzz(seeds, number, folder):
    """Converts the mutant that this number stands for, and says whether it gave a graph."""
    draw = random.Random(number)
    mutate = mutated_bytes if draw.random() < 0.2 else mutated_structure
    folder.mkdir(exist_ok=True)
    (path := folder / "model.tflite").write_bytes(mutate(draw.choice(seeds), draw))
    try:
        convert(path)
    except ConverterError:
        raise
    except EdgekitError:
        return False
    return True
