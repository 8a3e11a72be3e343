"""Data sets. Each returns a PyG `Data`."""
