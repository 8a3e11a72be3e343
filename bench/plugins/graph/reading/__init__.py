"""A user's own graph: each format gives `Parts`, and `assemble` makes one clean graph of them."""
