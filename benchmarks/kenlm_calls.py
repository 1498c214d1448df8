"""Time Python calls against the kenlm module: kenlm_calls.py OUR_MODEL PROBING_MODEL TEXT

Prints nanoseconds per token as JSON. against_kenlm.py starts this as a process of its own.
"""

import json
import sys
from collections import deque
from pathlib import Path

import kenlm
import numpy as np
from measure import in_turns, timed

import ngramkit

ROUNDS = 7


def main(our_path: str, their_path: str, text: str) -> None:
    ours, theirs = ngramkit.load(our_path), kenlm.Model(their_path)
    lines = Path(text).read_text(encoding="utf-8").splitlines()
    token_lists = [line.split() for line in lines]
    ratios = ours.score_batch(lines) / [theirs.score(line) for line in lines]
    if np.quantile(abs(ratios - 1), 0.95) > 0.01:  # normalising changes a few lines' words
        sys.exit("the two models disagree, so their times cannot be compared")

    def advance() -> None:
        for words in token_lists:
            state = ours.start()
            for word in words:
                _, state = ours.advance(state, word)

    def base_score() -> None:
        state, after = kenlm.State(), kenlm.State()
        for words in token_lists:
            theirs.BeginSentenceWrite(state)
            for word in words:
                theirs.BaseScore(state, word, after)
                state, after = after, state

    calls = {
        "kenlm score": lambda: [theirs.score(line) for line in lines],
        "score": lambda: [ours.score(line) for line in lines],
        "batch 1": lambda: ours.score_batch(lines, threads=1),
        "batch 2": lambda: ours.score_batch(lines, threads=2),
        "token lists": lambda: ours.score_batch(token_lists, threads=1),
        "kenlm full_scores": lambda: deque((list(theirs.full_scores(x)) for x in lines), 0),
        "token_scores": lambda: deque((ours.token_scores(x) for x in lines), 0),
        "kenlm BaseScore": base_score,
        "advance": advance,
    }
    seconds = in_turns({name: timed(call) for name, call in calls.items()}, ROUNDS)
    tokens = sum(map(len, token_lists)) + len(lines)
    print(json.dumps({name: value / tokens * 1e9 for name, value in seconds.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
