"""What `bench new` and `bench check` need of a domain."""
