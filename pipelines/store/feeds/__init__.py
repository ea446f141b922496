"""Feeds and their entries in the store."""
