"""URL spaces that have no end."""
