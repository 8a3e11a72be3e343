"""The tuned path: networks run on receptive fields and non-zero features."""
