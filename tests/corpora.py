"""Seeded text for the tests."""

import random

THREE_LINES = ["call me ishmael", "call me maybe", "some years ago"]


def generated(seed, lines=300, words=60, longest=12):
    """Return lines with Zipf's law and repeated phrases, in words of all lengths and scripts."""
    rng = random.Random(seed)
    shapes = ["w{}", "слово{}", "a-word-with-a-long-start-{}", "{}語", "elevenbyte{}"]
    vocabulary = [shapes[rank % len(shapes)].format(rank) for rank in range(words)]
    weights = [1 / (rank + 1) for rank in range(words)]
    sentences = []
    for _ in range(lines):
        sentence = rng.choices(vocabulary, weights, k=rng.randint(1, longest))
        if sentences and rng.random() < 0.4:
            sentence = rng.choice(sentences)[: rng.randint(1, longest)] + sentence[:3]
        sentences.append(sentence)
    return [" ".join(sentence) for sentence in sentences]


def as_file(lines):
    return "".join(line + "\n" for line in lines).encode()
