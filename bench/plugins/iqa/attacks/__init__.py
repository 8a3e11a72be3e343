"""Attacks on one image, and trainers of universal perturbations."""
