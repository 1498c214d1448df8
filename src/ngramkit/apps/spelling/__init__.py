"""Spelling: a noisy channel over whole sentences."""
