"""Sparse and dense products, kernels and Adam, for several seeds at once."""
