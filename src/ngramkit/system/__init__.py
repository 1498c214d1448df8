"""What the rest stands on: compiled kernels, threads, files and progress. No n-grams here."""
