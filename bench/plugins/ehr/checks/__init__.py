"""The tiny cells in which `bench check` runs a plugin."""
