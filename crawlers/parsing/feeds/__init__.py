"""From the bytes of a feed to its items. Nothing in here opens a URL or a file."""
