"""A small network that turns features into a positive scale, and its gradient.

A network is a matrix with a row per unit: a weight per feature, then the unit's own weight. The
first unit is linear, and the others are squashed. The scale is about e to the power of their sum.

No BLAS is used, as its last bits vary with the shape of the work, and so would with the shards.
"""

from typing import NamedTuple

import numpy as np

from ngramkit.system.arrays import F32, F64
from ngramkit.system.jit import helper, kernel

_BLOCK = 256  # examples that stay in the first cache
_SQUARINGS = 6
_STEP = np.float32(2**-_SQUARINGS)
_LIMIT = np.float32(12)
_ZERO, _ONE = np.float32(0), np.float32(1)


class _Work(NamedTuple):
    units: F32  # per unit and example of a block
    sums: F32
    slopes: F32


def _work(network: F32) -> _Work:
    return _Work(np.empty((len(network), _BLOCK), np.float32), *np.empty((2, _BLOCK), np.float32))


def scales(network: F32, features: F32) -> F32:
    found = np.empty(features.shape[1], np.float32)
    _scales(network, features, _work(network), found)
    return found


def gradient(network: F32, features: F32, slopes: F32) -> F64:
    """Return a loss's gradient, given its slope along the logarithm of each example's scale."""
    lanes = np.zeros((*network.shape, _BLOCK), np.float32)
    _gradient(network, features, slopes, _work(network), lanes)
    return np.asarray(lanes.sum(axis=2, dtype=np.float64))


def mixed(weights: F32, features: F32) -> F32:
    """Return `weights @ features`."""
    found = np.empty((len(weights), features.shape[1]), np.float32)
    _mix(weights, features, found)
    return found


@helper
def _weigh(weights: F32, features: F32, start: int, sums: F32) -> None:
    for index in range(len(sums)):
        sums[index] = _ZERO
    for feature in range(len(features)):
        weight, values = weights[feature], features[feature, start:]
        for index in range(len(sums)):
            sums[index] += weight * values[index]


@kernel
def _mix(weights: F32, features: F32, found: F32) -> None:
    for start in range(0, features.shape[1], _BLOCK):
        for row in range(len(weights)):
            _weigh(weights[row], features, start, found[row, start : start + _BLOCK])


@helper
def _run(network: F32, features: F32, start: int, work: _Work) -> int:
    """Fill the units and their sums for one block, and return its length."""
    size = min(features.shape[1] - start, _BLOCK)
    _weigh(network[0], features, start, work.sums[:size])
    for unit in range(1, len(network)):
        values, weight = work.units[unit, :size], network[unit, len(features)]
        _weigh(network[unit], features, start, values)
        for index in range(size):
            values[index] /= _ONE + abs(values[index])
            work.sums[index] += weight * values[index]
    return int(size)


@kernel
def _scales(network: F32, features: F32, work: _Work, found: F32) -> None:
    for start in range(0, len(found), _BLOCK):
        block = found[start:]
        for index in range(_run(network, features, start, work)):
            scale = _ONE + min(max(work.sums[index], -_LIMIT), _LIMIT) * _STEP
            for _ in range(_SQUARINGS):
                scale *= scale
            block[index] = scale


@helper
def _add_products(first: F32, second: F32, lanes: F32) -> None:
    """A dot product in lanes, which vectorises with no licence to reorder."""
    for lane in range(len(first)):
        lanes[lane] += first[lane] * second[lane]


@kernel
def _gradient(network: F32, features: F32, slopes: F32, work: _Work, lanes: F32) -> None:
    for start in range(0, len(slopes), _BLOCK):
        size = _run(network, features, start, work)
        outer, inner, given = work.sums[:size], work.slopes[:size], slopes[start:]
        for index in range(size):
            is_free = np.float32(abs(outer[index]) < _LIMIT)
            outer[index] = is_free * given[index] / (_ONE + max(outer[index], -_LIMIT) * _STEP)
        for unit in range(len(network)):
            values, weight = work.units[unit], network[unit, len(features)]
            if unit:
                _add_products(outer, values, lanes[unit, len(features)])
                for index in range(size):
                    gap = _ONE - abs(values[index])
                    inner[index] = outer[index] * weight * gap * gap
            for feature in range(len(features)):
                own = features[feature, start:]
                _add_products(inner if unit else outer, own, lanes[unit, feature])
