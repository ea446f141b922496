"""The store's tables, as the migrations that make them. Migration N takes a store to version N.

In the tables of feeds, times are Unix seconds, and no URL holds a credential.
"""

APPLICATION_ID = int.from_bytes(b"weft")

# This value of `entries.published` sorts before every real date, and is read back as no date.
AGE_UNKNOWN = 0

# Version 1

_COMMON_1 = (
    """CREATE TABLE runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        job TEXT NOT NULL,
        target TEXT NOT NULL,
        arguments TEXT NOT NULL,  -- JSON
        memo TEXT,  -- JSON: what the job worked out at its start, and needs in order to resume
        state TEXT NOT NULL,
        note TEXT NOT NULL,
        rows INTEGER NOT NULL,
        started_at TEXT NOT NULL,
        ended_at TEXT
    )""",
    """CREATE TABLE urls (
        id INTEGER PRIMARY KEY,
        url TEXT NOT NULL UNIQUE
    )""",
)

_SITEMAP_1 = (
    # One row holds all the links of a page, and serves every page and run with the same ones.
    """CREATE TABLE link_lists (
        id INTEGER PRIMARY KEY,
        digest BLOB NOT NULL UNIQUE,
        targets BLOB NOT NULL,  -- ids of urls, as little-endian 32-bit integers
        labels TEXT NOT NULL  -- JSON: a list for each further column, such as the texts
    )""",
    # What a page holds. An unchanged page shares it between runs.
    """CREATE TABLE contents (
        id INTEGER PRIMARY KEY,
        digest BLOB NOT NULL UNIQUE,
        links INTEGER REFERENCES link_lists,  -- text, rel, kind
        resources INTEGER REFERENCES link_lists,  -- text, rel, kind
        jumps INTEGER REFERENCES link_lists,  -- fragment, text
        description TEXT,
        noindex INTEGER NOT NULL,
        asks_password INTEGER NOT NULL,
        fingerprint TEXT NOT NULL,
        spellings TEXT NOT NULL,  -- JSON
        anchors TEXT NOT NULL  -- JSON
    )""",
    """CREATE TABLE pages (
        id INTEGER PRIMARY KEY,  -- the order of discovery
        run INTEGER NOT NULL REFERENCES runs,
        url INTEGER NOT NULL REFERENCES urls,
        request_url TEXT,  -- where the link was spelled otherwise, until it is fetched
        found_on INTEGER REFERENCES urls,
        clicks INTEGER NOT NULL DEFAULT 0,
        outcome TEXT,  -- NULL is work still to do
        detail TEXT,
        status INTEGER,
        content_type TEXT,
        title TEXT,
        redirect_to INTEGER REFERENCES urls,
        size_bytes INTEGER,
        fetch_ms INTEGER,
        etag TEXT,
        modified TEXT,
        content INTEGER REFERENCES contents,
        UNIQUE (run, url)
    )""",
    """CREATE TABLE measures (
        run INTEGER NOT NULL REFERENCES runs,
        url INTEGER NOT NULL REFERENCES urls,
        depth INTEGER,
        inlinks INTEGER NOT NULL,
        outlinks INTEGER NOT NULL,
        pagerank REAL NOT NULL,
        dead_end INTEGER NOT NULL,
        no_way_back INTEGER NOT NULL,
        PRIMARY KEY (run, url)
    ) WITHOUT ROWID""",
    # URLs that were checked and are not part of the map: images, other sites and the like.
    """CREATE TABLE checks (
        run INTEGER NOT NULL REFERENCES runs,
        url INTEGER NOT NULL REFERENCES urls,
        outcome TEXT NOT NULL,
        detail TEXT,
        PRIMARY KEY (run, url)
    ) WITHOUT ROWID""",
    # The URLs that each XML sitemap lists, and the sitemaps that robots.txt does.
    """CREATE TABLE listings (
        run INTEGER NOT NULL REFERENCES runs,
        source INTEGER NOT NULL REFERENCES urls,
        link_list INTEGER NOT NULL REFERENCES link_lists,
        PRIMARY KEY (run, source)
    ) WITHOUT ROWID""",
    """CREATE TABLE site_feeds (
        run INTEGER NOT NULL REFERENCES runs,
        url TEXT NOT NULL,
        title TEXT NOT NULL,
        found_on TEXT NOT NULL,
        PRIMARY KEY (run, url)
    )""",
)

_WIKIRACE_1 = (
    """CREATE TABLE race_paths (
        id INTEGER PRIMARY KEY,
        run INTEGER NOT NULL REFERENCES runs,
        path TEXT NOT NULL,  -- JSON
        requests INTEGER NOT NULL,
        elapsed_ms INTEGER NOT NULL,
        via TEXT NOT NULL  -- JSON
    )""",
)

_FEEDS_1 = (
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
    # Entries that have yet to be exported.
    "CREATE TABLE unemitted (entry INTEGER PRIMARY KEY REFERENCES entries)",
)

_SHARES_1 = (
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

_DELIVERIES_1 = (
    """CREATE TABLE subscribers (
        name TEXT NOT NULL,  -- the id, as typed
        target TEXT NOT NULL,  -- the list of feeds that they were last given with
        PRIMARY KEY (name, target)
    ) WITHOUT ROWID""",
    # SQLite has one writer at a time, so ids rise in the order of commits and can be a cursor.
    """CREATE TABLE deliveries (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        subscriber TEXT NOT NULL,
        entry INTEGER NOT NULL REFERENCES entries
    )""",
    # Entries that have yet to be matched.
    "CREATE TABLE undelivered (entry INTEGER PRIMARY KEY REFERENCES entries)",
)

# Version 2

_SITEMAP_2 = (
    # The link that found a URL, kept until it is fetched. A resumed run judges the URL by it.
    "ALTER TABLE pages ADD COLUMN link_text TEXT",
    "ALTER TABLE pages ADD COLUMN link_rel TEXT",
    "ALTER TABLE pages ADD COLUMN extra TEXT",  # JSON: fields that a user's code added
    # The `PARSER` that read the page.
    "ALTER TABLE contents ADD COLUMN parser INTEGER NOT NULL DEFAULT 1",
    # JSON, for a page that was given to a browser: has_run, errors, and the links that it added.
    "ALTER TABLE contents ADD COLUMN scripts TEXT",
    "ALTER TABLE contents ADD COLUMN traits TEXT",  # JSON: the `SeoFields`, with the sketch in hex
    "ALTER TABLE checks ADD COLUMN status INTEGER",
    "ALTER TABLE checks ADD COLUMN size_bytes INTEGER",
    "ALTER TABLE checks ADD COLUMN checked_at INTEGER",
    # The list of URLs that a run was given, in its order.
    """CREATE TABLE url_lists (
        run INTEGER NOT NULL REFERENCES runs,
        url INTEGER NOT NULL REFERENCES urls,
        expected INTEGER REFERENCES urls,
        UNIQUE (run, url)
    )""",
    """CREATE TABLE stylesheets (
        run INTEGER NOT NULL REFERENCES runs,
        source INTEGER NOT NULL REFERENCES urls,
        link_list INTEGER NOT NULL REFERENCES link_lists,  -- what it refers to: text, rel, kind
        PRIMARY KEY (run, source)
    ) WITHOUT ROWID""",
)

_FEEDS_2 = (
    # JSON: fields that a user's spider or pipeline added. An entry that one dropped has only its
    # fingerprint, under a number below 0. One that was pruned has only its fingerprint too.
    "ALTER TABLE entries ADD COLUMN extra TEXT",
    "ALTER TABLE entries ADD COLUMN feed_title TEXT",
    "ALTER TABLE entries ADD COLUMN same_as INTEGER",
    "ALTER TABLE entries ADD COLUMN page INTEGER",  # A hash of its URL's identity.
    # The hash of a relative link is that of its path, and says nothing of the site.
    """UPDATE entries SET
        feed_title = (
            SELECT nullif(coalesce(nullif(name, ''), json_extract(state, '$.title')), '')
            FROM feeds WHERE feeds.id = feed
        ),
        page = (
            SELECT nullif(link, path) FROM fingerprints
            WHERE fingerprints.feed = entries.feed AND entry = entries.id
        )""",
    "CREATE INDEX entries_by_page ON entries (page)",
    "CREATE INDEX entries_by_guid ON entries (guid)",
    "CREATE INDEX entries_by_feed ON entries (feed)",
    """UPDATE entries SET same_as = (
        SELECT nullif(min(id), entries.id) FROM entries AS other WHERE other.page = entries.page
    ) WHERE url GLOB '*://*/?*' AND page IN (
        SELECT page FROM entries GROUP BY page
        HAVING count(*) > 1 AND count(*) = count(DISTINCT feed)
    )""",
    """CREATE TABLE entry_contents (
        entry INTEGER PRIMARY KEY REFERENCES entries,
        text TEXT,
        enclosures TEXT,  -- JSON: a list of [url, type, size]
        html TEXT
    )""",
    # It is given words that are already folded and split, and keeps no copy of them.
    """CREATE VIRTUAL TABLE entry_words USING fts5 (
        title, author, summary, content,
        content = '', columnsize = 0, tokenize = "ascii tokenchars '+#&'"
    )""",
    """CREATE TABLE entry_counters (
        indexed INTEGER NOT NULL,  -- entry_words has the entries up to this number
        pruned INTEGER NOT NULL  -- the highest number that was, since none may be given twice
    )""",
    "INSERT INTO entry_counters VALUES (0, 0)",
)

_SHARES_2 = (
    "ALTER TABLE activities ADD COLUMN extra TEXT",  # JSON: fields that a user's code added
    # Activities that may not have reached an output file that is appended to.
    """CREATE TABLE unemitted_activities (
        topic TEXT NOT NULL,
        activity TEXT NOT NULL  -- JSON, as it was to be written
    )""",
)

_DELIVERIES_2 = (
    # Subscribers who have, or had, a `send_to`. That itself stays in their file.
    """CREATE TABLE recipients (
        id INTEGER PRIMARY KEY,
        file TEXT NOT NULL,
        name TEXT NOT NULL,
        channel TEXT,  -- mail, webhook or a service's name. NULL once they have left the file.
        every REAL,
        sent INTEGER NOT NULL DEFAULT 0,  -- entries
        last_sent REAL,
        failures INTEGER NOT NULL DEFAULT 0,  -- in a row
        error TEXT,
        UNIQUE (file, name)
    )""",
    "ALTER TABLE subscribers ADD COLUMN file TEXT",  # If it has a `send_to`.
    # What a message holds is fixed before it is first sent, so that a repeat is the same.
    """CREATE TABLE messages (
        id INTEGER PRIMARY KEY,
        key TEXT NOT NULL,
        made REAL NOT NULL
    )""",
    # The deliveries that are to be sent, or have been.
    """CREATE TABLE alerts (
        recipient INTEGER NOT NULL REFERENCES recipients,
        article INTEGER NOT NULL,  -- the number of its first entry
        entry INTEGER NOT NULL REFERENCES entries,
        queued REAL NOT NULL,
        message INTEGER REFERENCES messages,
        is_sent INTEGER NOT NULL DEFAULT 0,
        PRIMARY KEY (recipient, article)
    ) WITHOUT ROWID""",
    "CREATE INDEX waiting_alerts ON alerts (recipient, message, queued, entry) WHERE NOT is_sent",
)

# Version 3

_SITEMAP_3 = (
    # MessagePack: the headline, the runs, and the place of each distinct target in `links`.
    "ALTER TABLE contents ADD COLUMN signature BLOB",
    # Where the redirects of a checked URL end, and whether they are all permanent.
    "ALTER TABLE checks ADD COLUMN final_url TEXT",
    "ALTER TABLE checks ADD COLUMN is_permanent INTEGER",
    # JSON: the anchors of another site's page, if a link names a fragment of it.
    "ALTER TABLE checks ADD COLUMN anchors TEXT",
    # The hreflang links that XML sitemaps give their pages.
    """CREATE TABLE translations (
        run INTEGER NOT NULL REFERENCES runs,
        source INTEGER NOT NULL REFERENCES urls,  -- the page
        link_list INTEGER NOT NULL REFERENCES link_lists,  -- language, sitemap
        PRIMARY KEY (run, source)
    ) WITHOUT ROWID""",
    # The HTML that `content=true` keeps. Every page and run with the same HTML shares one row.
    """CREATE TABLE documents (
        id INTEGER PRIMARY KEY,
        digest BLOB NOT NULL UNIQUE,
        dictionary INTEGER REFERENCES dictionaries,
        html BLOB NOT NULL  -- UTF-8, compressed with Zstandard
    )""",
    """CREATE TABLE dictionaries (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        target TEXT NOT NULL,  -- the site whose pages it was made from
        data BLOB NOT NULL  -- compressed too
    )""",
    "ALTER TABLE pages ADD COLUMN document INTEGER REFERENCES documents",
    # Of the document's own text. They take the place of those in `contents.traits`.
    "ALTER TABLE pages ADD COLUMN word_count INTEGER",
    "ALTER TABLE pages ADD COLUMN sketch BLOB",
    # What was learned from a run's documents. The first search of it makes `page_words_RUN`.
    """CREATE TABLE site_texts (
        run INTEGER PRIMARY KEY REFERENCES runs,
        templates TEXT NOT NULL,  -- JSON
        indexed INTEGER NOT NULL DEFAULT 0  -- the last URL in the search index, or -1 for all
    )""",
)

_FEEDS_3 = (
    # Placeholders that were stored as dates: the far future, and the years 1 and -1, which were
    # read as these days of 2001. A feed with other dates of that time may mean them.
    """UPDATE entries SET published = NULL
    WHERE published >= 4070908800 OR published = 2147483647 OR (
        published IN (978307200, 1007078400) AND feed NOT IN (
            SELECT feed FROM entries
            WHERE published < 1041379200 AND published NOT IN (978307200, 1007078400)
        )
    )""",
    # Earlier versions stored a placeholder as they did a missing date. Where the feed dates its
    # other entries, it most likely was one. A first entry that was pruned matches nothing.
    f"""UPDATE entries SET published = {AGE_UNKNOWN}
    WHERE published IS NULL AND feed IN (SELECT feed FROM entries WHERE published IS NOT NULL)
    AND first_seen = (
        SELECT first_seen FROM entries AS earliest WHERE earliest.id = (
            SELECT min(entry) FROM fingerprints WHERE fingerprints.feed = entries.feed AND entry > 0
        )
    )""",
    # With the title, an article is found at once among thousands that share a link or a guid.
    "DROP INDEX entries_by_page",
    "DROP INDEX entries_by_guid",
    "CREATE INDEX entries_by_page ON entries (page, title COLLATE NOCASE)",
    "CREATE INDEX entries_by_guid ON entries (guid, title COLLATE NOCASE)",
    "CREATE INDEX fingerprints_by_link ON fingerprints (feed, link)",
    # When the host asked us to back off. If that is in the future, the clock has been set back.
    "ALTER TABLE resting_hosts ADD COLUMN since REAL NOT NULL DEFAULT 0",
    """UPDATE resting_hosts SET since = (
        SELECT coalesce(max(json_extract(state, '$.polled')), 0) FROM feeds
    )""",
    # Earlier versions hid a random part of a feed's path in its entries too, though it may have
    # been a public id. The next poll reads such a feed in full, and repairs them.
    """CREATE TABLE damaged_entries (
        feed INTEGER NOT NULL,
        entry INTEGER NOT NULL,
        PRIMARY KEY (feed, entry)
    ) WITHOUT ROWID""",
    """INSERT INTO damaged_entries
    SELECT feed, id FROM entries LEFT JOIN entry_contents ON entry = id
    WHERE feed IN (SELECT id FROM feeds WHERE instr(url, 'REDACTED')) AND instr(
        printf('%s %s %s %s %s %s %s', guid, url, title, summary, links, enclosures, html),
        'REDACTED'
    )""",
    """UPDATE feeds SET state = json_set(state, '$.etag', '', '$.modified', '', '$.body', '')
    WHERE id IN (SELECT feed FROM damaged_entries)""",
    # Each list has its own name and folders for a feed. They are filled in when it is followed.
    "ALTER TABLE subscriptions ADD COLUMN name TEXT",
    "ALTER TABLE subscriptions ADD COLUMN folders TEXT",
    # Nobody was following the feed when this list took it up, and it has not answered since.
    "ALTER TABLE subscriptions ADD COLUMN is_new INTEGER NOT NULL DEFAULT 0",
    # JSON: its labels without those of folders. NULL if that is all of them.
    "ALTER TABLE entries ADD COLUMN categories TEXT",
    """CREATE TABLE queues (
        target TEXT NOT NULL,  -- the list that has yet to deal with the entry
        queue TEXT NOT NULL,  -- a Queue
        entry INTEGER NOT NULL REFERENCES entries,
        is_backlog INTEGER NOT NULL DEFAULT 0,
        outputs TEXT NOT NULL DEFAULT '[]',  -- JSON: those to which other lists have appended it
        cells TEXT,  -- JSON: its row as this list emits it, if other lists have it too
        PRIMARY KEY (target, queue, entry)
    ) WITHOUT ROWID""",
    # What waited in these tables belongs to the list that last polled the feed.
    *(
        f"""INSERT INTO queues (target, queue, entry)
        SELECT target, '{queue}', entry FROM {queue} JOIN entries ON entries.id = entry
        JOIN feeds ON feeds.id = feed JOIN runs ON runs.id = run"""
        for queue in ("unemitted", "undelivered")
    ),
    "DROP TABLE unemitted",
    "DROP TABLE undelivered",
    # The first poll's time may be from a wrong clock, so the dates of its entries bound it.
    """UPDATE feeds SET state = json_set(
        json_remove(state, '$.unread_since'),
        '$.never_whole', coalesce(json_extract(state, '$.unread_since'), 0) > 0,
        '$.backlog_before', coalesce((
            SELECT min(earliest.first_seen - 86400, (
                SELECT max(published) FROM entries
                WHERE feed = feeds.id AND first_seen = earliest.first_seen
            )) FROM entries AS earliest
            WHERE id = (SELECT min(entry) FROM fingerprints WHERE feed = feeds.id AND entry > 0)
        ), (SELECT min(published) FROM fingerprints WHERE feed = feeds.id), 0)
    )""",
    # A few hashes of each recent entry's sketch, by which its copies in other feeds find it.
    """CREATE TABLE story_keys (
        hash INTEGER NOT NULL,
        entry INTEGER NOT NULL,
        PRIMARY KEY (hash, entry)
    ) WITHOUT ROWID""",
    "CREATE INDEX story_keys_by_entry ON story_keys (entry)",
    "CREATE INDEX entries_by_story ON entries (same_as) WHERE same_as IS NOT NULL",
    # What was last seen of a page or a sitemap. It can be large, so it is apart from the feed.
    """CREATE TABLE snapshots (
        feed INTEGER PRIMARY KEY,
        snapshot BLOB NOT NULL  -- MessagePack
    )""",
    """CREATE TRIGGER snapshots_go_with_feeds AFTER DELETE ON feeds BEGIN
        DELETE FROM snapshots WHERE feed = old.id;
    END""",
)

_DELIVERIES_3 = (
    # An entry that was refused by itself, or by some of a chat's rooms, waits apart from the rest.
    "ALTER TABLE alerts ADD COLUMN refusals INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE alerts ADD COLUMN error TEXT",
    "ALTER TABLE alerts ADD COLUMN rooms TEXT",  # Hashes of those that have it, joined by spaces.
    "CREATE INDEX refused_alerts ON alerts (recipient) WHERE refusals > 0",
    "ALTER TABLE messages ADD COLUMN failures INTEGER NOT NULL DEFAULT 0",
    # Two lists may have the same subscriber, who gets an entry once.
    "CREATE INDEX deliveries_by_entry ON deliveries (entry, subscriber)",
    # What a recipient is told about a source's health. Its alert's `entry` is minus its id.
    """CREATE TABLE notices (
        id INTEGER PRIMARY KEY,
        recipient INTEGER NOT NULL REFERENCES recipients,
        feed INTEGER,  -- NULL once the feed is deleted, since another may get its id
        url TEXT NOT NULL,
        title TEXT,
        status TEXT NOT NULL,  -- failing, gone or recovered
        since REAL NOT NULL,
        reason TEXT NOT NULL
    )""",
    """CREATE TRIGGER notices_outlive_feeds AFTER DELETE ON feeds BEGIN
        UPDATE notices SET feed = NULL WHERE feed = old.id;
    END""",
)

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (*_COMMON_1, *_SITEMAP_1, *_WIKIRACE_1, *_FEEDS_1, *_SHARES_1, *_DELIVERIES_1),
    (*_SITEMAP_2, *_FEEDS_2, *_SHARES_2, *_DELIVERIES_2),
    (*_SITEMAP_3, *_FEEDS_3, *_DELIVERIES_3),
)
