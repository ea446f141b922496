"""Writing results: formats, and the files of `-O` and `-o`."""
