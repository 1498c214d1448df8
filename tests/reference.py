"""The slow, readable twin: the textbook's formulas over dictionaries. It shares no code."""

import math
from collections import Counter, defaultdict


def raw_counts(sentences, order):
    counts = Counter()
    for words in sentences:
        tokens = ("<s>", *words, "</s>")
        for start in range(len(tokens)):
            for end in range(start + 1, min(start + order, len(tokens)) + 1):
                counts[tokens[start:end]] += 1
    del counts[("<s>",)]
    return counts


def adjusted_counts(counts, order):
    words_before = Counter(ngram[1:] for ngram in counts)
    return {
        ngram: count if len(ngram) == order or ngram[0] == "<s>" else words_before[ngram]
        for ngram, count in counts.items()
    }


def discounts(counts):
    t = Counter(counts)
    if t[1] and t[2] and t[3]:
        y = t[1] / (t[1] + 2 * t[2])
        found = [k - (k + 1) * y * t[k + 1] / t[k] for k in (1, 2, 3)]
        if all(1e-12 < d <= k for k, d in enumerate(found, 1)):
            return found
    return [0.5, 1.0, 1.5]


class KneserNey:
    """Interpolated modified Kneser-Ney."""

    def __init__(self, lines, order):
        self.order = order
        self.counts = raw_counts([line.split() for line in lines if line.split()], order)
        self.words = {ngram[0] for ngram in self.counts if len(ngram) == 1} | {"<unk>"}
        adjusted = adjusted_counts(self.counts, order)
        self.discounts = [
            discounts(count for ngram, count in adjusted.items() if len(ngram) == n)
            for n in range(1, order + 1)
        ]
        self.after = defaultdict(dict)
        for ngram, count in adjusted.items():
            self.after[ngram[:-1]][ngram[-1]] = count

    def prob(self, word, context):
        lower = self.prob(word, context[1:]) if context else 1 / len(self.words)
        seen = self.after.get(context)
        if not seen:
            return lower
        discount = {w: self.discounts[len(context)][min(a, 3) - 1] for w, a in seen.items()}
        kept = seen.get(word, 0) - discount.get(word, 0)
        return (kept + sum(discount.values()) * lower) / sum(seen.values())

    def token_scores(self, line, bos=True, eos=True):
        """Return (log10 probability, matched length) for each token."""
        words = [word if word in self.words else "<unk>" for word in line.split()]
        tokens = ("<s>",) * bos + tuple(words) + ("</s>",) * eos
        scores = []
        for at in range(bos, len(tokens)):
            ngram = tokens[max(at + 1 - self.order, 0) : at + 1]
            stored = [n for n in range(2, len(ngram) + 1) if ngram[-n:] in self.counts]
            scores.append((math.log10(self.prob(ngram[-1], ngram[:-1])), max(stored, default=1)))
        return scores


class BackOff:
    """The back-off definition, over {n-gram: (log10 probability, log10 back-off)}."""

    def __init__(self, entries):
        self.entries = entries

    def log_prob(self, ngram):
        if ngram in self.entries:
            return self.entries[ngram][0]
        return self.entries.get(ngram[:-1], (0, 0))[1] + self.log_prob(ngram[1:])

    def score(self, line, order):
        tokens = ("<s>", *line.split(), "</s>")
        ngrams = (tokens[max(end - order, 0) : end] for end in range(2, len(tokens) + 1))
        return sum(map(self.log_prob, ngrams))


class Textbook:
    """The other methods, each as its formula reads. Parameters are passed in, not estimated."""

    def __init__(self, lines, order, boundaries=True):
        self.order = order
        self.counts = raw_counts([line.split() for line in lines], order)
        if not boundaries:
            self.counts = Counter(
                {g: c for g, c in self.counts.items() if not {"<s>", "</s>"} & {*g}}
            )
        self.words = {ngram[0] for ngram in self.counts if len(ngram) == 1} | {"<unk>"}
        self.after = defaultdict(Counter)
        for ngram, count in self.counts.items():
            self.after[ngram[:-1]][ngram[-1]] = count

    def seen(self, context):
        return self.after.get(context, Counter())

    def mle(self, word, context):
        seen = self.seen(context)
        return seen[word] / seen.total() if seen else 0

    def dirichlet(self, word, context, alpha):
        seen = self.seen(context)
        return (seen[word] + alpha[word]) / (seen.total() + sum(alpha[w] for w in self.words))

    def stupid_backoff(self, word, context, alpha=0.4):
        if self.seen(context)[word] or not context:
            return self.mle(word, context)
        return alpha * self.stupid_backoff(word, context[1:], alpha)

    def lower(self, method, word, context, *parameters):
        return method(word, context[1:], *parameters) if context else 1 / len(self.words)

    def hierarchical_dirichlet(self, word, context, alphas):
        seen, alpha = self.seen(context), alphas[len(context)]
        lower = self.lower(self.hierarchical_dirichlet, word, context, alphas)
        return (seen[word] + alpha * lower) / (seen.total() + alpha)

    def witten_bell(self, word, context):
        seen, lower = self.seen(context), self.lower(self.witten_bell, word, context)
        return (seen[word] + len(seen) * lower) / (seen.total() + len(seen)) if seen else lower

    def absolute(self, word, context, discounts, continuation=False):
        seen = self.seen(context)
        if continuation and len(context) + 1 < self.order:
            seen = Counter({w: self.continuation_count((*context, w)) for w in seen})
        lower = self.lower(self.absolute, word, context, discounts, continuation)
        if not seen:
            return lower
        (discount,) = discounts[len(context)]
        return (max(seen[word] - discount, 0) + discount * len(seen) * lower) / seen.total()

    def continuation_count(self, ngram):
        """Each word before the n-gram counts once, and so does each time that it starts a line."""
        before = [c for w in (*self.words, "<s>") if (c := self.counts[(w, *ngram)])]
        return len(before) + self.counts[ngram] - sum(before)

    def kneser_ney(self, word, context, discounts):
        return self.absolute(word, context, discounts, continuation=True)

    def katz(self, context, discounts):
        """Return a whole distribution."""
        lower = self.katz(context[1:], discounts) if context else dict.fromkeys(self.words, 1)
        seen = self.seen(context)
        if not seen:
            return lower
        kept = {w: c - discounts[len(context)][min(c, 6) - 1] for w, c in seen.items()}
        total = seen.total() + (sum(kept.values()) == seen.total())
        leftover = 1 - sum(kept.values()) / total
        unseen = sum(p for w, p in lower.items() if w not in seen)
        if not unseen and not context:
            return {w: kept[w] / total + leftover / len(lower) for w in lower}
        if not unseen:
            return {w: kept[w] / sum(kept.values()) for w in lower}
        return {w: kept[w] / total if w in seen else leftover * lower[w] / unseen for w in lower}


def read_arpa(text):
    """Return {n-gram: (log10 probability, log10 back-off)}."""
    entries, order = {("<unk>",): (-100, 0), ("</s>",): (-100, 0)}, 0
    for line in (
        text.replace("<UNK>", "<unk>").split("\\data\\")[-1].split("\\end\\")[0].split("\n")
    ):
        fields = line.split()
        if line.strip().endswith("-grams:"):
            order += 1
        elif order and fields:
            entries[tuple(fields[1 : order + 1])] = (
                float(fields[0]),
                float([*fields, 0][order + 1]),
            )
    return entries
