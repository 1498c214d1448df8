"""Taking a sample of sentences out of a corpus, by their content and not their place."""

import numpy as np

from ngramkit.system.arrays import I64, U32, U64
from ngramkit.system.columns import Column
from ngramkit.system.jit import kernel, unsigned
from ngramkit.text.corpus import Corpus
from ngramkit.text.markers import EOS, NO_WORD

_LONGEST = 5000  # ids in a sentence that can be held out
_READ_AT_ONCE = 1 << 20
_MULTIPLIER = unsigned(0x9E37_79B9_7F4A_7C15)


def hold_out(corpus: Corpus, share: float) -> tuple[Corpus, U32]:
    """Return the rest of a corpus, and the framed ids of about a `share` of its sentences.

    Of a repeated sentence one copy is taken, as new text would also repeat some that stay.
    """
    numbers, places = corpus.text.numbers, dict[int, slice]()
    for start in range(0, len(numbers), _READ_AT_ONCE):
        ids = corpus.text.ids(slice(start, start + _READ_AT_ONCE + _LONGEST))
        ends = np.flatnonzero(ids == EOS) + 1
        hashes = np.empty(max(len(ends) - 1, 0), np.uint64)
        _hash_sentences(ids, ends, hashes)
        is_picked = (hashes < np.uint64(share * 2**64)) & (np.diff(ends) <= _LONGEST)
        picked = np.flatnonzero(is_picked)
        for index in picked[np.unique(hashes[picked], return_index=True)[1]].tolist():
            places.setdefault(
                int(hashes[index]), slice(*(start + ends[index : index + 2]).tolist())
            )
    if len(places) in (0, corpus.sentences):
        return corpus, np.empty(0, np.uint32)

    held = np.concatenate([corpus.text.ids(places[key]) for key in sorted(places)])
    if not corpus.boundaries:
        held = np.where(held == EOS, np.uint32(NO_WORD), held)
        held = np.roll(held, 1)
    cuts = [0, *sorted(n for place in places.values() for n in (place.start, place.stop))]
    spans = zip(cuts[::2], [*cuts[1::2], len(numbers)], strict=True)
    rest = Column(piece for span in spans for piece in numbers.within(*span))
    text = corpus.text._replace(numbers=rest)
    return corpus._replace(text=text, sentences=corpus.sentences - len(places)), held


@kernel
def _hash_sentences(ids: U32, ends: I64, hashes: U64) -> None:
    for sentence in range(len(hashes)):
        key = _MULTIPLIER
        for word in ids[ends[sentence] : ends[sentence + 1]]:
            key = (key ^ key >> unsigned(29) ^ word) * _MULTIPLIER
        hashes[sentence] = key
