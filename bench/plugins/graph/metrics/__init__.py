"""Metrics of a model, its explanations or an attack."""
