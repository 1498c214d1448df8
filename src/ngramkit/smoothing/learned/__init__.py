"""Learned smoothing: modified Kneser-Ney, with each of its weights scaled by a small network.

    p(w|h) = (k(h w) kept(h w) + s(h) passed(h) p(w|h')) / (the sum of those weights over h)

`kept` and `passed` are the default's. `k` and `s` come from two networks per order, which see only
`features` of the counts. They start at 1, so fitting can only improve on the default.
"""

from functools import partial

import numpy as np

from ngramkit.counting.columns import LevelCounts, ShardedCounts
from ngramkit.smoothing.learned import network
from ngramkit.smoothing.learned.features import Baseline, baseline
from ngramkit.smoothing.learned.lessons import gather
from ngramkit.smoothing.learned.optimising import fit
from ngramkit.smoothing.rules import Division, Settings, Smoothing
from ngramkit.system.arrays import F32


def rescaled(counts: ShardedCounts, default: Smoothing, settings: Settings) -> Smoothing:
    """Use the networks in `settings`, or fit some to its dev text."""
    base = baseline(counts, default, settings.shop)
    networks = settings.networks
    if networks is None:
        assert settings.dev is not None
        networks = fit(gather(counts, base, settings.dev, settings.shop), settings.shop.threads)
    settings.shop.depend_on(networks)
    divide = partial(_divide, base, networks)
    return default._replace(divide=divide, networks=networks, suffixes=base.suffixes)


def _divide(base: Baseline, networks: list[F32], level: LevelCounts) -> Division:
    facts = base.facts(level)
    for_ngrams, for_contexts = networks[2 * level.order - 2 : 2 * level.order]
    kept = facts.kept * network.scales(for_ngrams, facts.ngram_features())
    scales = network.scales(for_contexts, facts.context_features())
    return Division(kept, facts.passed * np.take(scales, facts.contexts))
