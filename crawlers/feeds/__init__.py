"""Following feeds: what `crawl feeds` reads, decides and schedules."""
