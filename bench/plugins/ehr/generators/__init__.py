"""Generators of synthetic patients, one a file."""
