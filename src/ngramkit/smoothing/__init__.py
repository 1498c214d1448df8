"""From counts to probabilities: a recipe picks a method, and interpolation applies its rule."""
