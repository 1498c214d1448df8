"""Producing words: the likeliest ones after a context, and random sentences."""
