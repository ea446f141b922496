"""One adapter for each outside service or format."""
