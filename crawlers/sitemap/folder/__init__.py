"""`check`: a site map whose replies come from a folder on disk."""
