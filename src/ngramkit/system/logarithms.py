"""Turning probabilities into logarithms.

This is plain arithmetic and not a call of log10, which is slower and whose last bit differs between
processors and C libraries. So a model's bytes do not depend on the machine that trained it.
"""

import math

import numpy as np

from ngramkit.system.arrays import F32, F64
from ngramkit.system.jit import helper, kernel

_MANTISSA_BITS = 52
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LOG10_2 = 0.3010299956639812
_TWO_LOG10_E = 0.8685889638065036


def logarithms(values: F32 | F64, most: float = math.inf) -> F32:
    """Return the log10 of each value as a float32, but none above `most`."""
    found = np.empty(len(values), np.float32)
    _take_logarithms(values.astype(np.float32, copy=False), most, found)
    return found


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
def _take_logarithms(values: F32, most: float, found: F32) -> None:
    for index in range(len(values)):
        value = values[index]
        found[index] = np.float32(min(_log10(value), most) if value > 0 else -np.inf)
