"""The generative model: a Dirichlet prior on every context, its posterior, and draws from both."""
