"""The domain's suites, as TOML files."""
