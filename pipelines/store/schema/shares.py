VERSION_1 = (
    """CREATE TABLE activities (
        topic TEXT NOT NULL,
        user TEXT NOT NULL,
        url TEXT NOT NULL,  -- as posted. Where it leads is in `expansions`, and may come later.
        post TEXT NOT NULL,
        timestamp TEXT NOT NULL,
        tags TEXT NOT NULL,  -- JSON
        source TEXT NOT NULL,
        run INTEGER NOT NULL,  -- no reference, since an activity outlives its run
        UNIQUE (topic, user, url, post)
    )""",
    """CREATE TABLE expansions (
        url TEXT PRIMARY KEY,
        target TEXT NOT NULL,
        failures INTEGER NOT NULL  -- 0 once the target is certain
    ) WITHOUT ROWID""",
    """CREATE TABLE bookmarks (
        topic TEXT NOT NULL,
        source TEXT NOT NULL,
        api TEXT NOT NULL,
        bookmark TEXT NOT NULL,  -- JSON: which of the source's posts have been read
        PRIMARY KEY (topic, source, api)
    ) WITHOUT ROWID""",
    # No longer read or written: ranks are worked out when asked for.
    """CREATE TABLE ranks (
        run INTEGER NOT NULL REFERENCES runs,
        kind TEXT NOT NULL,
        id TEXT NOT NULL,
        score REAL NOT NULL,
        rank INTEGER NOT NULL
    )""",
    "CREATE INDEX ranks_by_run ON ranks (run)",
)

VERSION_2 = (
    "ALTER TABLE activities ADD COLUMN extra TEXT",  # JSON: fields that a user's code added
    # Rows that a file which is appended to may lack.
    """CREATE TABLE unemitted_activities (
        topic TEXT NOT NULL,
        activity TEXT NOT NULL  -- JSON, as it was to be written
    )""",
)
