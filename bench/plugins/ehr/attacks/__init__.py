"""Attacks on synthetic patients and on anonymised tables, one a file."""
