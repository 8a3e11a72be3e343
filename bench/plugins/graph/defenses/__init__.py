"""Defenses. Each changes a `Recipe`."""
