"""The static HTML site: pages that work from a file, with no network."""
