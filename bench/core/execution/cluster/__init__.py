"""Tasks on a Dask cluster. The run's cache stays the only lasting copy, so a lost worker costs only what it ran."""
