"""The trie that holds every model: how it is laid out, built, searched and listed."""
