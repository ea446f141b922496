"""Running a race: finding the course, and carrying the requests of a search."""
