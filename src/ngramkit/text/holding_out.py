"""Taking a sample of sentences out of a corpus, by their content and not their place."""

from functools import partial

import numpy as np

from ngramkit.system.arrays import I64, U32, U64
from ngramkit.system.columns import Column, Piece
from ngramkit.system.jit import kernel
from ngramkit.system.jobs import Keep
from ngramkit.system.threads import slices
from ngramkit.system.workshop import Workshop
from ngramkit.text.corpus import Corpus, Numbered
from ngramkit.text.hashing import hash_of
from ngramkit.text.markers import EOS, NO_WORD

_LONGEST = 5000  # ids in a sentence that can be held out
_READ_AT_ONCE = 1 << 20


def hold_out(corpus: Corpus, share: float, rest_share: float, shop: Workshop) -> tuple[Corpus, U32]:
    """Return about `rest_share` of a corpus, and the framed ids of about `share` of it, apart.

    Of a repeated sentence one copy is taken, as new text would also repeat some that stay.
    """
    text, places = corpus.text, dict[int, slice]()
    parts = slices(len(text.numbers), _READ_AT_ONCE)
    for part in parts:
        ends, hashes = _sentences(text, part)
        picked = np.flatnonzero((hashes > 0) & (hashes < np.uint64(share * 2**64)))
        for index in picked[np.unique(hashes[picked], return_index=True)[1]].tolist():
            places.setdefault(int(hashes[index]), slice(*ends[index : index + 2].tolist()))
    if len(places) in (0, corpus.sentences):
        return corpus, np.empty(0, np.uint32)

    held = np.concatenate([text.ids(places[key]) for key in sorted(places)])
    if not corpus.boundaries:
        held = np.roll(np.where(held == EOS, np.uint32(NO_WORD), held), 1)
    taken = np.array([place.start for place in places.values()])
    rest = shop.map("holding out", partial(_rest, text, taken, rest_share), parts)
    sentences = sum(count for _, count in rest) - 1
    text = text._replace(numbers=Column(piece for piece, _ in rest))
    return corpus._replace(text=text, sentences=sentences), held


def _sentences(text: Numbered, part: slice) -> tuple[I64, U64]:
    """Return the bounds of sentences that cover a part, and their hashes: 0 for long ones."""
    start = max(part.start - _LONGEST - 1, 0)
    ids = text.ids(slice(start, part.stop + _LONGEST))
    ends = np.concatenate([[0], np.flatnonzero(ids == EOS) + 1, [len(ids)]])
    hashes = np.empty(len(ends) - 1, np.uint64)
    _hash_sentences(ids, ends, hashes)
    hashes[np.diff(ends) > _LONGEST] = hashes[0] = hashes[-1] = 0
    return ends + start, hashes


def _rest(text: Numbered, taken: I64, share: float, part: slice, keep: Keep) -> tuple[Piece, int]:
    ends, hashes = _sentences(text, part)
    stays = (hashes / 2**64 <= share) & ~np.isin(ends[:-1], taken)
    numbers = text.numbers[part][np.repeat(stays, np.diff(ends.clip(part.start, part.stop)))]
    return keep(numbers)[0], int(np.count_nonzero(numbers == EOS))


@kernel
def _hash_sentences(ids: U32, ends: I64, hashes: U64) -> None:
    for sentence in range(len(hashes)):
        hashes[sentence] = hash_of(ids[ends[sentence] : ends[sentence + 1]])
