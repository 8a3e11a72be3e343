"""Attacks on the graph that a model will be trained on."""
