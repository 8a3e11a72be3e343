"""Models. Each returns a `Recipe`."""
