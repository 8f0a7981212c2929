"""The operators on a distribution: acceleration, translation, sparsity, moments and boundaries."""
