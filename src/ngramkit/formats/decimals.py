"""Reading and writing decimal numbers inside kernels."""

from typing import Any

import numpy as np

from ngramkit.system.arrays import U8
from ngramkit.system.intrinsics import leading_zeros, load8, store8
from ngramkit.system.jit import helper

MOST_FLOAT_BYTES = 80  # that one call here may touch

_MINUS, _PLUS, _POINT, _ZERO = b"-+.0"
_LETTER_E, _LOWER_CASE = ord("e"), 0x20
_ZEROS = np.uint64(int.from_bytes(b"00000000", "little"))
_INF = np.uint64(int.from_bytes(b"inf", "little"))
_INFINITY = np.uint64(int.from_bytes(b"infinity", "little"))
_LARGEST_EXPONENT = 80  # past float32's range either way
_POWERS = np.array([float(10**exponent) for exponent in range(_LARGEST_EXPONENT + 1)])
_WHOLE_POWERS = 10 ** np.arange(19, dtype=np.int64)


@helper
def _scaled(value: float, exponent: int) -> float:
    """Return value * 10^exponent. Division keeps it correctly rounded for small exponents."""
    power = _POWERS[np.uint64(min(abs(exponent), _LARGEST_EXPONENT))]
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
        digit = np.int64(data[np.uint64(at)]) - _ZERO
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
    letters = load8(data, start) | np.uint64(0x2020_2020_2020_2020)
    short = end - start == 3 and letters & np.uint64(0xFF_FFFF) == _INF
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
    high = number // np.uint64(10_000)
    fours = high | (number - high * np.uint64(10_000)) << np.uint64(32)
    high = (fours * np.uint64(10_486) >> np.uint64(20)) & np.uint64(0x7F_0000_007F)
    twos = high | (fours - high * np.uint64(100)) << np.uint64(16)
    high = (twos * np.uint64(103) >> np.uint64(10)) & np.uint64(0xF_000F_000F_000F)
    return high | (twos - high * np.uint64(10)) << np.uint64(8)


@helper
def write_digits(out: U8, at: int, number: int, width: int) -> int:
    """Write a whole number, led by zeros up to `width` digits. Return where it ends."""
    count = (64 - leading_zeros(np.uint64(number))) * 1233 >> 12  # log10(2) is about 1233 / 4096
    count = max(count + (number >= _WHOLE_POWERS[np.uint64(count)]), width)
    left = count
    while left > 0:
        size = ((left - 1) & 7) + 1
        left -= size
        chunk = number
        if left:
            chunk = number // _WHOLE_POWERS[min(left, 18)]
            number -= chunk * _WHOLE_POWERS[min(left, 18)]
        store8(out, at, (_eight_digits(np.uint64(chunk)) | _ZEROS) >> np.uint64(64 - 8 * size))
        at += size
    return at


@helper
def write_decimal(out: U8, at: int, digits: int, decimals: int) -> int:
    """Write digits / 10^decimals, with that many decimals. Return where it ends."""
    out[at] = _MINUS
    at += digits < 0
    end = write_digits(out, at, abs(digits), decimals + 1)
    point = end - decimals
    for moved in range((decimals - 1) & -8, -1, -8):
        store8(out, point + moved + 1, load8(out, point + moved))
    out[point] = _POINT
    return end + 1


@helper
def write_float32(out: U8, at: int, value: Any) -> int:
    """Write a finite float32 in the fewest digits, from 7 to 9, that read back as it."""
    if value == 0:
        out[at] = _ZERO
        return at + 1
    exact = np.float64(value)
    binary_exponent = (np.float64(exact).view(np.int64) >> 52 & 0x7FF) - 1023
    magnitude = binary_exponent * 1233 >> 12
    magnitude += abs(exact) >= _scaled(1.0, magnitude + 1)
    decimals = 8 - magnitude
    digits = np.rint(_scaled(exact, decimals))
    for fewer in range(7 - magnitude, 5 - magnitude, -1):
        rounded = np.rint(_scaled(exact, fewer))
        reads_back = np.float32(_scaled(rounded, -fewer)) == value
        digits = rounded if reads_back else digits
        decimals = fewer if reads_back else decimals

    end = write_decimal(out, at, np.int64(digits), max(decimals, 0))
    if decimals < 0:
        return write_digits(out, end - 1, np.int64(0), -decimals)
    while out[end - 1] == _ZERO:
        end -= 1
    return int(end - (out[end - 1] == _POINT))
