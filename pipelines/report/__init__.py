"""The report: one HTML document, written to a file or served live."""

DEFAULT_MAX_ROWS = 100_000  # Of each table of a site.
