"""Times are Unix seconds. No URL in these tables holds a credential."""

VERSION_1 = (
    """CREATE TABLE feeds (
        id INTEGER PRIMARY KEY,
        url TEXT NOT NULL,  -- where it is now
        run INTEGER REFERENCES runs,  -- the latest to poll it. No other may while that one lasts.
        name TEXT,  -- from the user's list
        folders TEXT NOT NULL DEFAULT '[]',  -- JSON: a list of paths, each a list of names
        state TEXT NOT NULL DEFAULT '{}',  -- JSON: a FeedState
        forecast TEXT,  -- JSON: the planner's Outlook
        next_poll REAL,
        memory BLOB  -- what the planner has learned
    )""",
    # Every address that has led to a feed: as listed, as advertised, and after each move.
    """CREATE TABLE feed_addresses (
        digest BLOB PRIMARY KEY,
        feed INTEGER NOT NULL REFERENCES feeds
    ) WITHOUT ROWID""",
    """CREATE TABLE subscriptions (
        feed INTEGER NOT NULL REFERENCES feeds,
        target TEXT NOT NULL,  -- the list that has it
        PRIMARY KEY (feed, target)
    ) WITHOUT ROWID""",
    """CREATE TABLE resting_hosts (
        origin TEXT PRIMARY KEY,
        until REAL NOT NULL
    ) WITHOUT ROWID""",
    """CREATE TABLE entries (
        id INTEGER PRIMARY KEY,
        feed INTEGER NOT NULL REFERENCES feeds,
        guid TEXT,
        url TEXT,
        title TEXT,
        author TEXT,
        published INTEGER,
        first_seen INTEGER NOT NULL,
        labels TEXT NOT NULL,  -- JSON
        summary TEXT,
        links TEXT NOT NULL  -- JSON
    )""",
    # Hashes of an entry as its feed last showed it, by which it is known again.
    """CREATE TABLE fingerprints (
        feed INTEGER NOT NULL REFERENCES feeds,
        entry INTEGER NOT NULL REFERENCES entries,
        guid INTEGER,
        link INTEGER,
        path INTEGER,
        title INTEGER,
        text INTEGER,
        published INTEGER,
        PRIMARY KEY (feed, entry)
    ) WITHOUT ROWID""",
    "CREATE INDEX fingerprints_by_name ON fingerprints (feed, coalesce(guid, link))",
    # Entries that an export is owed.
    "CREATE TABLE unemitted (entry INTEGER PRIMARY KEY REFERENCES entries)",
)

# JSON: fields that a user's spider or pipeline added. An entry that one dropped has only its
# fingerprint, under a number below 0.
VERSION_2 = ("ALTER TABLE entries ADD COLUMN extra TEXT",)
