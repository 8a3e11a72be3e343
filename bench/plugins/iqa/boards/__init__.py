"""The domain's own kinds of board."""
