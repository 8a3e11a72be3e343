"""Attacks. Each proposes an `Edit` for one target."""
