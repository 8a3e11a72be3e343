"""Computations on sparse patient matrices that several methods share."""
