VERSION_1 = (
    """CREATE TABLE race_paths (
        id INTEGER PRIMARY KEY,
        run INTEGER NOT NULL REFERENCES runs,
        path TEXT NOT NULL,  -- JSON
        requests INTEGER NOT NULL,
        elapsed_ms INTEGER NOT NULL,
        via TEXT NOT NULL  -- JSON
    )""",
)
