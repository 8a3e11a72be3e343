"""Axes, stages, tasks and records. Imports no domain and no torch."""
