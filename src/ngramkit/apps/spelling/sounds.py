"""Rough keys for how an English word sounds. Words with equal keys are easily confused."""

import re

_RULES = [
    ("'", ""),
    ("^[kgp]n", "n"),
    ("^wr", "r"),
    ("^wh(?=o)", "h"),
    ("mb$", "m"),
    ("ph|(?<=[ao]u)gh$", "f"),
    ("^gh", "g"),
    ("eigh", "ai"),
    ("igh", "I"),
    ("gh", ""),
    ("t?ch|sh|[cst]i(?=[ao])", "S"),
    ("th", "T"),
    ("x", "ks"),
    ("qu", "kw"),
    ("c(?=[eiy])|z", "s"),
    ("[cq]", "k"),
    ("dg(?=e)|g(?=e$)", "j"),
    ("(?<=.)h", ""),
    # Long vowels, by their spelling or by a silent e.
    ("e[aei]|ie|e(?=[^aeiou\n]e[sd]?$)", "E"),
    ("a[iy]|a(?=[^aeiou\n]e[sd]?$)", "A"),
    ("oo|ew|ue|u(?=[^aeiou\n]e[sd]?$)", "U"),
    ("o[aew]|o$|o(?=[^aeiou\n]e[sd]?$)", "O"),
    ("[iy](?=[^aeiou\n]e[sd]?$)", "I"),
    ("(?<=..)e(?=[sd]?$)", ""),
    (r"(.)\1+", r"\1"),
]
_WITHOUT_VOWELS = [
    ("(?<=[aeiouAEIOU])[wr](?![aeiouyAEIOU])", ""),
    ("^[aeiouAEIOU]+", "<"),
    ("(?<=.)[aeiouyAEIOU]+$", ">"),
    ("(?<=.)[aeiouyAEIOU]+", ""),
]


def sound_keys(words: list[str]) -> tuple[list[str], list[str]]:
    """Return keys that homophones share, and keys of the consonants alone."""
    keys, text = [], "\n".join(words)
    for rules in (_RULES, _WITHOUT_VOWELS):
        for pattern, sound in rules:
            text = re.sub(pattern, sound, text, flags=re.MULTILINE)
        keys.append(text.split("\n")[: len(words)])
    return keys[0], keys[1]
