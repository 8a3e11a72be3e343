"""Measures of utility and privacy."""
