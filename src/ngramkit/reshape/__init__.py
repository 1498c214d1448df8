"""Making new models from finished ones: pruning and mixing. Both work in memory."""
