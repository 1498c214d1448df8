"""Random numbers inside kernels, from Blackman and Vigna's xoshiro256++.

NumPy's distributions may change between its releases, and a drawn model must not.
The state is four uint64, not all zero.
"""

import hashlib
import math
import secrets
from typing import Any

import numpy as np

from ngramkit.errors import require_whole
from ngramkit.system.arrays import U64
from ngramkit.system.jit import helper, signed, unsigned


def seeded(key: object) -> U64:
    """Return a state that depends only on the key's `repr`."""
    digest = hashlib.blake2b(repr(key).encode(), digest_size=32).digest()
    return np.frombuffer(bytearray(digest), np.uint64)


def chosen_seed(seed: int | None) -> int:
    return secrets.randbits(63) if seed is None else require_whole("seed", seed, 0)


@helper
def _rotated(value: Any, bits: int) -> Any:
    return value << unsigned(bits) | value >> unsigned(64 - bits)


@helper
def uniform(state: U64) -> float:
    """Return a number strictly between 0 and 1."""
    a, b, c, d = state[0], state[1], state[2], state[3]
    bits = _rotated(a + d, 23) + a
    state[0] = a ^ d ^ b
    state[1] = b ^ c ^ a
    state[2] = c ^ a ^ b << unsigned(17)
    state[3] = _rotated(d ^ b, 45)
    return (signed(bits >> unsigned(12)) + 0.5) * 2.0**-52


@helper
def _normal(state: U64) -> float:
    """Marsaglia's polar method."""
    while True:
        x, y = 2 * uniform(state) - 1, 2 * uniform(state) - 1
        radius = x * x + y * y
        if radius < 1:
            return x * math.sqrt(-2 * math.log(radius) / radius)


@helper
def log_gamma_variate(state: U64, shape: float) -> float:
    """Return the natural logarithm of a Gamma(shape) draw, by Marsaglia and Tsang's method.

    The draw itself is often too small for a float when the shape is near zero.
    """
    if shape == 1:
        return math.log(-math.log(uniform(state)))
    boost = math.log(uniform(state)) / shape if shape < 1 else 0.0
    d = shape + (shape < 1) - 1 / 3
    c = 1 / math.sqrt(9 * d)
    while True:
        x = _normal(state)
        v = (1 + c * x) ** 3
        u = uniform(state)
        if v > 0 and (u < 1 - 0.0331 * x**4 or math.log(u) < x * x / 2 + d * (1 - v + math.log(v))):
            return math.log(d * v) + boost
