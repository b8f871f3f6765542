"""What the fuzzers of all formats share. `draw` is a `random.Random`."""

NUMBERS = [0, 1, -1, 2, -2, 3, 5, 9, 1000, 2**31 - 1, -(2**31), 2**62]


def mutated_bytes(data, draw):
    data = bytearray(data)
    for _ in range(draw.randint(1, 3)):
        at = draw.randrange(len(data) + 1)
        data[at : at + draw.choice([0, 1, 1, 1, 8, len(data)])] = draw.randbytes(draw.choice([0, 1, 1, 1, 8]))
    return bytes(data)
