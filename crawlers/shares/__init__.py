"""Collecting who shares which links in a topic."""
