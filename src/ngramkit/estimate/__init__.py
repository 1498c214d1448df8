"""From word ids to probabilities: counting -> a smoothing rule -> interpolation."""
