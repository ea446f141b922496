"""The decisions behind a site map: what to fetch next, and what each reply means."""
