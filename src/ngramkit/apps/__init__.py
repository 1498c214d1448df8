"""Putting a model to work: choosing between readings of speech, spellings and translations."""
