"""A domain without torch, shipped as an outside package. A model is a list of margins, right where positive."""
