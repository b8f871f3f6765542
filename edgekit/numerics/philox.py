"""Philox4x32-10, the counter-based generator that the host shares with the device's kernel."""

import math

import numpy as np
from numpy.typing import NDArray

MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
ROUNDS = 10
LOW_WORD = 0xFFFFFFFF


def philox(counters: NDArray[np.uint32], key: tuple[int, int]) -> NDArray[np.uint32]:
    """Four random words for each row of four counter words."""
    a, b, c, d = counters.astype(np.uint64).T
    for step in range(ROUNDS):
        low, high = ((word + step * increment) & LOW_WORD for word, increment in zip(key, KEY_STEPS, strict=True))
        first, second = a * MULTIPLIERS[0], c * MULTIPLIERS[1]
        a, b, c, d = (second >> 32) ^ b ^ low, second & LOW_WORD, (first >> 32) ^ d ^ high, first & LOW_WORD
    return np.stack([a, b, c, d], axis=-1).astype(np.uint32)


def _fractions(count: int, seed: int, draw: int) -> NDArray[np.float64]:
    """Multiples of 2**-24 in [0, 1): `count` of them, rounded up to a whole block of four."""
    counters = np.zeros(((count + 3) // 4, 4), np.uint32)
    counters[:, 0] = np.arange(len(counters))
    counters[:, 2] = draw & LOW_WORD
    return (philox(counters, (seed & LOW_WORD, seed >> 32)).ravel() >> 8) * np.float64(2.0**-24)


def uniform(shape: tuple[int, ...], seed: int, draw: int = 0) -> NDArray[np.float64]:
    count = math.prod(shape)
    return _fractions(count, seed, draw)[:count].reshape(shape)


def normal(shape: tuple[int, ...], seed: int, draw: int = 0) -> NDArray[np.float64]:
    """Box and Muller's transform of consecutive pairs."""
    count = math.prod(shape)
    first, second = _fractions(count, seed, draw).reshape(-1, 2).T
    radius, angle = np.sqrt(-2 * np.log(first + 2.0**-24)), 2 * np.pi * second
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=-1).ravel()[:count].reshape(shape)
