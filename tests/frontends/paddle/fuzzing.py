"""Mutates Paddle models, as bytes and as structures. Anything but a graph or a refusal is a finding."""

import json
import random
from dataclasses import dataclass

from google.protobuf import json_format

from edgekit.conversion import convert
from edgekit.errors import ConverterError, EdgekitError
from tests.frontends.mutation import NUMBERS, mutated_bytes
from tests.frontends.paddle.cases import CASES
from tests.frontends.paddle.programs import Known, normal, paddle, small_cnn, write_case, write_function

ProgramDesc = paddle.base.proto.framework_pb2.ProgramDesc
ODD_VALUES = [None, "", "x", [], [[]], {}, 0.5, 1e300]


@dataclass(frozen=True)
class Seed:
    suffix: str
    program: bytes
    weights: bytes
    constants: dict


def seed_models(folder, every=1):
    def looping(x):
        y = paddle.static.nn.cond(paddle.shape(x)[0] > 1, lambda: x + 1, lambda: x * 2)
        return paddle.static.nn.while_loop(lambda i, y: i < 3, lambda i, y: [i + 1, y * y], [paddle.zeros([1]), y])[1]

    def read(path, feed):
        weights = path.with_suffix(".pdiparams")
        constants = {name: each.array for name, each in feed.items() if isinstance(each, Known)}
        return Seed(path.suffix, path.read_bytes(), weights.read_bytes() if weights.exists() else b"", constants)

    seeds = []
    for case in CASES[::every]:
        paths, feed = write_case(case, folder)
        seeds += [read(path, feed) for path in paths]
    whole = [read(*write_function(looping, [normal(2)], folder))]
    whole += [read(*write_function(small_cnn, [normal(1, 3, 9, 9)], folder, legacy=each)) for each in (True, False)]
    return seeds + whole * (len(seeds) // 9)


def places(tree):
    if isinstance(tree, dict | list):
        for key in list(tree) if isinstance(tree, dict) else range(len(tree)):
            yield tree, key
            yield from places(tree[key])


def mutate_tree(tree, draw):
    """Drops, repeats or replaces a part: mostly a number by a telling one, or a part by another of its kind."""
    for _ in range(draw.randint(1, 3)):
        if not (found := list(places(tree))):
            break
        numbers = [(holder, key) for holder, key in found if str(holder[key]).lstrip("-").isdigit()]
        holder, key = draw.choice(numbers if (action := draw.random()) < 0.55 and numbers else found)
        if action < 0.55:
            holder[key] = draw.choice(NUMBERS)
        elif action < 0.7:
            del holder[key]
        elif action < 0.8 and isinstance(holder, list):
            holder.insert(key, holder[key])
        elif action < 0.95:
            alike = [other[name] for other, name in found if name == key]
            holder[key] = json.loads(json.dumps(draw.choice(alike)))
        else:
            holder[key] = draw.choice(ODD_VALUES)
    return tree


def mutated_program(seed, draw):
    if seed.suffix == ".json":
        return json.dumps(mutate_tree(json.loads(seed.program), draw)).encode()
    program = ProgramDesc.FromString(seed.program)
    program.ClearField("op_version_map")
    for operation in program.blocks[0].ops:  # bookkeeping would take most of the mutations
        for attribute in [each for each in operation.attrs if each.name.startswith("op_")]:
            operation.attrs.remove(attribute)
    try:
        tree = mutate_tree(json_format.MessageToDict(program, use_integers_for_enums=True), draw)
        return json_format.ParseDict(tree, ProgramDesc()).SerializePartialToString()
    except json_format.ParseError:
        return mutated_bytes(seed.program, draw)


def fuzz(seeds, number, folder):
    """Converts the mutant that this number stands for, and says whether it gave a graph."""
    draw = random.Random(number)
    seed, action = draw.choice(seeds), draw.random()
    program, weights = seed.program, seed.weights
    if action < 0.15:
        program = mutated_bytes(program, draw)
    elif action < 0.3 and weights:
        weights = mutated_bytes(weights, draw)
    else:
        program = mutated_program(seed, draw)
    folder.mkdir(exist_ok=True)
    (folder / "model.pdiparams").write_bytes(weights)
    (path := folder / f"model{seed.suffix}").write_bytes(program)
    try:
        convert(path, constants=seed.constants)
    except ConverterError:
        raise
    except EdgekitError:
        return False
    return True
