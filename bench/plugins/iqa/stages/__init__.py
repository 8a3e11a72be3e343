"""The functions that tasks run."""
