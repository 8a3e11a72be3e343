"""Explainers. Each returns one `Explanation` for every node."""
