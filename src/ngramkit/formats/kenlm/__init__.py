"""KenLM's binary files, format version 5. `tables/probing.py` describes the hash tables."""
