"""A hash of a run of word ids, by which n-grams and sentences are sampled."""

from typing import Any

from ngramkit.system.arrays import U32
from ngramkit.system.jit import helper, unsigned

_MULTIPLIER = unsigned(0x9E37_79B9_7F4A_7C15)


@helper
def hash_of(ids: U32) -> Any:
    key = _MULTIPLIER
    for word in ids:
        key = (key ^ key >> unsigned(29) ^ word) * _MULTIPLIER
    return key
