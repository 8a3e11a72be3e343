"""For those who write a plugin: a package to start from, and the check of its contract."""
