"""Turning a trie's probabilities into logarithms.

This is plain arithmetic and not a call of log10, which is slower and whose last bit differs between
processors and C libraries. So a model's bytes do not depend on the machine that trained it.
"""

import math

import numpy as np

from ngramkit.system.arrays import F32, F64
from ngramkit.system.jit import helper, kernel
from ngramkit.system.threads import run_all, slices
from ngramkit.tables.layout import BACKOFF, PROB, WIDE, Trie

_TASK_CELLS = 1 << 20
_MANTISSA_BITS = 52
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LOG10_2 = 0.3010299956639812
_TWO_LOG10_E = 0.8685889638065036


def take_logarithms(trie: Trie, threads: int) -> None:
    """Replace every PROB and BACKOFF with its log10."""
    tasks = [
        (trie.values[start:][part], width)
        for start, slots, width, _ in trie.levels.tolist()
        for part in slices(slots * width, _TASK_CELLS)
    ]
    run_all(lambda task: _take_logarithms(*task), tasks, threads, "finishing")


def logarithms(values: F64) -> F32:
    """Return what the values would become as BACKOFFs."""
    records = np.repeat(values.astype(np.float32), WIDE)
    _take_logarithms(records, WIDE)
    return records[BACKOFF::WIDE].copy()


@helper
def _log10(value: float) -> float:
    """Write value = 2^e m with m near 1. Then ln m = 2 atanh z, where z = (m - 1) / (m + 1)."""
    bits = np.float64(value).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS
    mantissa = np.int64(bits - (exponent << _MANTISSA_BITS)).view(np.float64)
    z = (mantissa - 1) / (mantissa + 1)
    zz = z * z
    atanh = z * (1 + zz * (1 / 3 + zz * (1 / 5 + zz * (1 / 7 + zz * (1 / 9 + zz * (1 / 11))))))
    return float(np.int32(exponent) * _LOG10_2 + atanh * _TWO_LOG10_E)


@kernel
def _take_logarithms(values: F32, width: int) -> None:
    """Go over all cells and keep the result for some: that vectorises, and a stride would not."""
    for index in range(len(values)):
        value = values[index]
        field = index & (width - 1)
        most = 0.0 if field == PROB else np.inf  # a sum of rounded parts can pass 1
        logarithm = np.float32(min(_log10(value), most) if value > 0 else -np.inf)
        is_number = ((field == PROB) | (field == BACKOFF)) & (value == value)
        values[index] = logarithm if is_number else value
