"""The suite files."""
