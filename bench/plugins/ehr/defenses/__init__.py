"""Ways to de-identify a table, one a file."""
