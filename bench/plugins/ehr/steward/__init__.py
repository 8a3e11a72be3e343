"""One-off jobs on a data steward's own files. None of them uses the cache."""
