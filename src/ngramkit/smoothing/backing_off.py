"""Katz's way to spend a context's leftover: on the words not seen after it, and only those.

    backoff(h) = leftover(h) / (1 - the sum of p(w|h') over the words seen after h)

That difference can be tiny. So in place of 1 stands the mass of h' as it is really stored, and the
rounding of each float32 cancels.
"""

import numpy as np

from ngramkit.smoothing.windows import Found
from ngramkit.system.arrays import F32, F64, U32
from ngramkit.system.jit import kernel

_NOTHING = 1e-13


def back_off(probs: F32, leftovers: F32, contexts: U32, lower: Found) -> F64:
    """Turn leftovers into back-off weights, in place. Return each context's mass."""
    kept, unseen, masses = np.zeros((3, len(leftovers)))
    _back_off(probs, leftovers, contexts, lower, kept, unseen, masses)
    return np.asarray(masses)


@kernel
def _back_off(
    probs: F32, leftovers: F32, contexts: U32, lower: Found, kept: F64, unseen: F64, masses: F64
) -> None:
    for index in range(len(probs)):
        kept[contexts[index]] += probs[index]
        unseen[contexts[index]] -= lower.probs[index]
        masses[contexts[index]] = lower.masses[index]
    for context in range(len(kept)):
        unseen[context] += masses[context]
        has_takers = unseen[context] > _NOTHING
        masses[context] = kept[context] + leftovers[context] if has_takers else 0.0
        leftovers[context] = leftovers[context] / unseen[context] if has_takers else 1.0
    for index in range(len(probs)):
        context = contexts[index]
        if not unseen[context] > _NOTHING:  # every word was seen, so the leftover goes back to them
            probs[index] /= kept[context]
            masses[context] += probs[index]
