"""Putting a model to work: filtering text, decoding speech, correcting and rescoring."""
