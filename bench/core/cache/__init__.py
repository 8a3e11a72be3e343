"""What the store holds: which runs used it, why a task is missing from it, and what can go."""
