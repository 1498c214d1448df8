"""A hash of a run of numbers, to sample by and to tell paths apart."""

from typing import Any

from ngramkit.system.arrays import U32
from ngramkit.system.jit import helper, unsigned

_MULTIPLIER = unsigned(0x9E37_79B9_7F4A_7C15)


@helper
def hashed(key: Any, more: Any) -> Any:
    return (key ^ key >> unsigned(29) ^ more) * _MULTIPLIER


@helper
def hash_of(ids: U32) -> Any:
    key = _MULTIPLIER
    for word in ids:
        key = hashed(key, unsigned(word))
    return key
