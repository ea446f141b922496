"""Queries over entries. `search` and saved queries share one reading of texts and of queries."""
