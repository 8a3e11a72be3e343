"""The boards that say in words what the tables show."""
