"""The built-in domains. None imports another."""
