"""Reading records from either form of the trie. Every lookup and listing is written over these."""

from typing import Any

from ngramkit.system.jit import by_class, helper
from ngramkit.tables import layout, packed
from ngramkit.tables.layout import Trie
from ngramkit.tables.packed import PackedTrie

AnyTrie = Trie | PackedTrie
AnyLevel = layout.Level | packed.Level


def _of_either(name: str) -> Any:
    return by_class({Trie: getattr(layout, name), PackedTrie: getattr(packed, name)})


level_at = _of_either("level_at")
word_at = _of_either("word_at")
prob_at = _of_either("prob_at")
backoff_at = _of_either("backoff_at")
first_child = _of_either("first_child")
prefetch_record = _of_either("prefetch_record")
begin_search = _of_either("begin_search")
finish_search = _of_either("finish_search")


@helper
def child_range(trie: AnyTrie, level: AnyLevel, slot: int, below: AnyLevel) -> tuple[int, int]:
    """Return the slots of a record's children: a range within `below`, even in a damaged file."""
    end = min(first_child(trie, level, slot + 1), below.slots)
    return min(first_child(trie, level, slot), end), end
