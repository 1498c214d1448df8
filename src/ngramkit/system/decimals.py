"""Reading and writing decimal numbers inside kernels."""

from typing import Any

import numpy as np

from ngramkit.system.arrays import U8
from ngramkit.system.intrinsics import choose, leading_zeros, load8, store8, trailing_zeros
from ngramkit.system.jit import helper, signed, unsigned

MOST_FLOAT_BYTES = 32  # that one call here may touch

_MINUS, _PLUS, _POINT, _ZERO = b"-+.0"
_LETTER_E, _LOWER_CASE = ord("e"), 0x20
_ZEROS = unsigned(int.from_bytes(b"00000000", "little"))
_INF = unsigned(int.from_bytes(b"inf", "little"))
_INFINITY = unsigned(int.from_bytes(b"infinity", "little"))
_LARGEST_EXPONENT = 80  # past float32's range either way
_POWERS = np.array([float(10**exponent) for exponent in range(_LARGEST_EXPONENT + 1)])
_SIGNED_POWERS = np.concatenate([1 / _POWERS[:0:-1], _POWERS])
_TEN_TO_8 = unsigned(10**8)
_WHOLE_POWERS = 10 ** np.arange(19, dtype=np.int64)


@helper
def _scaled(value: float, exponent: int) -> float:
    """Return value * 10^exponent. Division keeps it correctly rounded for small exponents."""
    power = _POWERS[unsigned(min(abs(exponent), _LARGEST_EXPONENT))]
    return float(value / power if exponent < 0 else value * power)


@helper
def parse_float(data: bytes, start: int, end: int) -> float:
    """Return the number spelled in a padded text, or NaN if that is not a number."""
    sign = -1.0 if data[start] == _MINUS else 1.0
    at = start + (data[start] == _MINUS or data[start] == _PLUS)
    first = at
    digits = exponent = 0
    point = -1
    while at < end:
        digit = signed(data[unsigned(at)]) - _ZERO
        if 0 <= digit <= 9:
            if digits < _WHOLE_POWERS[17]:
                digits = 10 * digits + digit
            else:
                exponent += 1
        elif digit == _POINT - _ZERO and point < 0:
            point = at
        else:
            break
        at += 1
    if at - first == (point >= 0):
        return sign * np.inf if _spells_infinity(data, first, end) else np.nan
    if point >= 0:
        exponent -= at - point - 1
    if at < end:
        return sign * _with_exponent(data, at, end, digits, exponent)
    return sign * _scaled(float(digits), exponent)


@helper
def _spells_infinity(data: bytes, start: int, end: int) -> bool:
    letters = load8(data, start) | unsigned(0x2020_2020_2020_2020)
    short = end - start == 3 and letters & unsigned(0xFF_FFFF) == _INF
    return bool(short or (end - start == 8 and letters == _INFINITY))


@helper
def _with_exponent(data: bytes, at: int, end: int, digits: int, exponent: int) -> float:
    first = at + 1 + (data[at + 1] == _MINUS or data[at + 1] == _PLUS)
    valid = data[at] | _LOWER_CASE == _LETTER_E and first < end
    written = 0
    for index in range(first, end):
        digit = data[index] - _ZERO
        valid &= 0 <= digit <= 9
        written = min(10 * written + digit, 10_000)
    exponent += -written if data[at + 1] == _MINUS else written
    return _scaled(float(digits), exponent) if valid else np.nan


@helper
def _eight_digits(number: Any) -> Any:
    """Return the digits of a number below 10^8, one a byte, the first in the lowest."""
    high = number // unsigned(10_000)
    fours = high | (number - high * unsigned(10_000)) << unsigned(32)
    high = (fours * unsigned(10_486) >> unsigned(20)) & unsigned(0x7F_0000_007F)
    twos = high | (fours - high * unsigned(100)) << unsigned(16)
    high = (twos * unsigned(103) >> unsigned(10)) & unsigned(0xF_000F_000F_000F)
    return high | (twos - high * unsigned(10)) << unsigned(8)


@helper
def write_whole(out: U8, at: int, number: int) -> int:
    """Write a whole number below 10^16. Return where it ends, as all writers here do."""
    if number < _WHOLE_POWERS[8]:
        return _write_short(out, at, unsigned(number))
    high = unsigned(number) // _TEN_TO_8
    at = _write_short(out, at, high)
    store8(out, at, _eight_digits(unsigned(number) - high * _TEN_TO_8) | _ZEROS)
    return at + 8


@helper
def _write_short(out: U8, at: int, number: Any) -> int:
    digits = _eight_digits(number)
    leading = min(trailing_zeros(digits) >> 3, 7)
    store8(out, at, (digits | _ZEROS) >> unsigned(8 * leading))
    return int(at + 8 - leading)


@helper
def write_fixed(out: U8, at: int, value: float, decimals: int) -> int:
    """Write a number below 10^10 in size with 1 to 8 decimals."""
    scale = _WHOLE_POWERS[decimals]
    digits = signed(np.rint(abs(value) * scale))
    out[at] = _MINUS
    at = write_whole(out, at + (value < 0), digits // scale)
    out[at] = _POINT
    store8(
        out, at + 1, _eight_digits(unsigned(digits % scale * _WHOLE_POWERS[8 - decimals])) | _ZEROS
    )
    return at + 1 + decimals


@helper
def shortest_digits(value: Any) -> tuple[float, int]:
    """Return (d, e) such that d / 10^e reads back as this finite float32's size.

    d has 9 digits, and as many of the last two are zeros as can be.
    """
    size = abs(value)
    below = np.int32(max(signed(np.float32(size).view(np.int32)) - 1, 0)).view(np.float32)
    binary_exponent = (signed(np.float64(size).view(np.int64)) >> 52) - 1023
    decimals = 8 - (max(binary_exponent, -150) * 1233 >> 12)  # log10(2) is about 1233 / 4096
    decimals -= size * _SIGNED_POWERS[unsigned(decimals + _LARGEST_EXPONENT)] >= 1e9
    scale = _SIGNED_POWERS[unsigned(decimals + _LARGEST_EXPONENT)]
    scaled = size * scale
    slack = (size - below) * scale * 0.499
    digits = np.rint(scaled)
    tens, hundreds = np.rint(scaled * 0.1) * 10, np.rint(scaled * 0.01) * 100
    digits = choose(abs(tens - scaled) < slack, tens, digits)
    return choose(abs(hundreds - scaled) < slack, hundreds, digits), choose(size == 0, 8, decimals)


@helper
def write_float32(out: U8, at: int, value: Any, digits: float, decimals: int) -> int:
    """Write a finite float32, given its `shortest_digits`."""
    out[unsigned(at)] = _MINUS
    at += value < 0
    if not 2 <= decimals <= 16:
        at = write_whole(out, at, signed(digits))
        out[at] = _LETTER_E
        out[at + 1] = _MINUS if decimals > 0 else _PLUS
        return write_whole(out, at + 2, abs(decimals))

    whole = signed(abs(value))
    fraction = signed(digits) - whole * _WHOLE_POWERS[unsigned(decimals)]
    sixteen = unsigned(fraction * _WHOLE_POWERS[unsigned(16 - decimals)])
    high = sixteen // _TEN_TO_8
    first, second = _eight_digits(high), _eight_digits(sixteen - high * _TEN_TO_8)
    if whole < 10:
        out[unsigned(at)] = _ZERO + whole
        at += 1
    else:
        at = write_whole(out, at, whole)
    out[unsigned(at)] = _POINT
    store8(out, at + 1, first | _ZEROS)
    store8(out, at + 9, second | _ZEROS)
    zeros = (leading_zeros(second) >> 3) + choose(second == 0, leading_zeros(first) >> 3, 0)
    return int(at + (zeros < 16) + 16 - zeros)
