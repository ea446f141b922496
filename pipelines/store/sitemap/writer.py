"""Writing a site map to the store, and deleting old ones."""

import hashlib
import sqlite3
import struct
import time
from collections.abc import Iterable, Mapping, Sequence

import msgspec

from webweft.pipelines.content import PARSER, Link, Links, PageContent
from webweft.pipelines.items import DROPPED, VARIANT, Check, FrontierEntry, Outcome, SiteFeed, Visit
from webweft.pipelines.store.database import Store, compact_json, extra_json
from webweft.pipelines.store.runs import ActiveRun, Run, State, list_runs, remove_lock
from webweft.pipelines.store.sitemap.documents import (
    DocumentWriter,
    delete_unused_documents,
    forget_texts,
)

_ADD_ENTRY = """
    INSERT INTO pages (run, url, request_url, found_on, clicks, link_text, link_rel)
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
    ON CONFLICT (run, url) DO UPDATE SET
        (request_url, found_on, clicks, link_text, link_rel) = (?3, ?4, ?5, ?6, ?7)
    WHERE outcome IS NULL
"""
_ADD_VISIT = """
    INSERT INTO pages (run, url, found_on, outcome, detail, status, content_type, title,
                       redirect_to, size_bytes, fetch_ms, etag, modified, content, extra,
                       document)
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16)
    ON CONFLICT (run, url) DO UPDATE SET
        (found_on, outcome, detail, status, content_type, title,
         redirect_to, size_bytes, fetch_ms, etag, modified, content, extra, document)
        = (?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16),
        request_url = iif(?6 IS NULL, request_url, NULL),
        link_text = iif(?6 IS NULL, link_text, NULL)
"""
_RESPONSE_COLUMNS = (
    "outcome detail status content_type title size_bytes fetch_ms etag modified content document"
)
_TABLES = (
    "pages",
    "measures",
    "checks",
    "listings",
    "translations",
    "stylesheets",
    "site_feeds",
    "url_lists",
)


def write_visits(run: ActiveRun, visits: Sequence[Visit], dropped: Sequence[Visit] = ()) -> None:
    """Commit pages together with the URLs that they discovered. A dropped one leaves the map."""
    with run.store.transaction() as db:
        ids = run.store.url_ids()
        entries = [entry for visit in (*visits, *dropped) for entry in visit.discovered]
        db.executemany(_ADD_ENTRY, [(run.id, *_entry_row(entry, ids)) for entry in entries])
        documents = DocumentWriter(run.store, run.id)
        for visit in visits:
            is_variant = (visit.detail or "").startswith(VARIANT)
            html = visit.content.html if visit.content and not is_variant else None
            document = documents.add(html) if html else None
            db.execute(_ADD_VISIT, (run.id, *_visit_row(db, visit, ids), document))
        gone = [(run.id, ids[visit.url]) for visit in dropped]
        db.executemany("DELETE FROM pages WHERE run = ? AND url = ? AND outcome IS NULL", gone)
        notes = [Check(visit.url, Outcome.SKIPPED, DROPPED) for visit in dropped]
        _add_checks(run, notes)
        run.add_rows(len(visits))


def write_checks(run: ActiveRun, checks: Sequence[Check]) -> None:
    with run.store.transaction():
        _add_checks(run, checks)


def _add_checks(run: ActiveRun, checks: Sequence[Check]) -> None:
    ids = run.store.url_ids()
    run.store.db.executemany(
        "INSERT OR REPLACE INTO checks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [(run.id, ids[url], outcome.value, *rest) for url, outcome, *rest in checks],
    )


def good_checks_since(run: ActiveRun, since: float) -> dict[str, Check]:
    """Return the latest good check of each URL that this site's runs have made since a time."""
    rows = run.store.db.execute(
        "SELECT urls.url, outcome, status, size_bytes, max(checked_at), final_url, is_permanent,"
        " anchors FROM checks JOIN urls ON urls.id = checks.url WHERE checked_at BETWEEN ? AND ?"
        " AND run IN (SELECT id FROM runs WHERE target = (SELECT target FROM runs WHERE id = ?))"
        " GROUP BY checks.url",
        (since, time.time(), run.id),
    )
    return {url: Check(url, Outcome(outcome), None, *rest) for url, outcome, *rest in rows}


def write_url_list(run: ActiveRun, expected: Mapping[str, str | None]) -> None:
    with run.store.transaction() as db:
        ids = run.store.url_ids()
        db.execute("DELETE FROM url_lists WHERE run = ?", (run.id,))
        rows = [(run.id, ids[url], end and ids[end]) for url, end in expected.items()]
        db.executemany("INSERT INTO url_lists VALUES (?, ?, ?)", rows)


def write_listing(run: ActiveRun, source: str, urls: Sequence[str]) -> None:
    _write_references(run, "listings", {source: [(url,) for url in urls]})


def write_stylesheet(run: ActiveRun, source: str, references: Sequence[Link]) -> None:
    _write_references(run, "stylesheets", {source: references})


def write_translations(run: ActiveRun, links: Mapping[str, Sequence[tuple[str, str, str]]]) -> None:
    """Store each page's hreflang links from a sitemap, as target, language and that sitemap."""
    _write_references(run, "translations", links)


def _write_references(
    run: ActiveRun, table: str, links_of: Mapping[str, Sequence[tuple[str, ...]]]
) -> None:
    if not any(links_of.values()):
        return
    with run.store.transaction() as db:
        ids = run.store.url_ids()
        for source, links in links_of.items():
            row = run.id, ids[source], _link_list(db, Links.of(links), ids)
            db.execute(f"INSERT OR REPLACE INTO {table} VALUES (?, ?, ?)", row)


def write_feeds(run: ActiveRun, feeds: Iterable[SiteFeed]) -> None:
    with run.store.transaction() as db:
        rows = [(run.id, *feed) for feed in feeds]
        db.executemany("INSERT OR IGNORE INTO site_feeds VALUES (?, ?, ?, ?)", rows)


def reopen(run: ActiveRun) -> None:
    """Turn what was skipped without a request back into work, to be judged afresh."""
    with run.store.transaction() as db:
        reopened = db.execute(
            "UPDATE pages SET outcome = NULL, detail = NULL"
            " WHERE run = ? AND outcome = ? AND fetch_ms IS NULL",
            (run.id, Outcome.SKIPPED),
        )
        run.add_rows(-reopened.rowcount)
        db.execute("DELETE FROM measures WHERE run = ?", (run.id,))
        forget_texts(db, run.id)


def take_back(run: ActiveRun, urls: Sequence[str]) -> None:
    """Turn URLs back into work, because the whole site was failing when they were fetched."""
    cleared = ", ".join(f"{column} = NULL" for column in _RESPONSE_COLUMNS.split())
    with run.store.transaction() as db:
        ids = run.store.url_ids()
        taken = db.executemany(
            f"UPDATE pages SET {cleared} WHERE run = ? AND url = ? AND outcome IS NOT NULL",
            [(run.id, ids[url]) for url in urls],
        )
        run.add_rows(-taken.rowcount)


def _entry_row(entry: FrontierEntry, ids: Mapping[str, int]) -> tuple[object, ...]:
    request_url = None if entry.request_url == entry.url else entry.request_url
    referrer = entry.found_on and ids[entry.found_on]
    return (
        ids[entry.url],
        request_url,
        referrer,
        entry.clicks,
        entry.text or None,
        entry.rel or None,
    )


def _visit_row(db: sqlite3.Connection, visit: Visit, ids: Mapping[str, int]) -> tuple[object, ...]:
    referrer = visit.found_on and ids[visit.found_on]
    target = visit.redirect_to and ids[visit.redirect_to]
    content = visit.content and _content(db, visit.content, ids)
    result = str(visit.outcome), visit.detail, visit.status, visit.content_type, visit.title, target
    transfer = visit.size_bytes, visit.fetch_ms, visit.etag, visit.modified
    return ids[visit.url], referrer, *result, *transfer, content, extra_json(visit.extra)


def _content(db: sqlite3.Connection, content: PageContent, ids: Mapping[str, int]) -> int:
    scripts = None
    if content.scripts:
        links = [ids[url] for url in content.scripts.links]
        has_run, errors = content.scripts.has_run, content.scripts.errors
        scripts = compact_json({"has_run": has_run, "errors": errors, "links": links})
    packed_signature = None
    if signature := content.signature:
        places = [signature.places.get(url, 0) for url in content.links.targets]
        packed_signature = msgspec.msgpack.encode([signature.headline, signature.runs, places])
    values = (
        _link_list(db, content.links, ids),
        _link_list(db, Links.of(content.resources), ids) if content.resources else None,
        _link_list(db, content.jumps, ids),
        content.description,
        content.noindex,
        content.asks_password,
        content.fingerprint,
        compact_json(content.spellings),
        compact_json(content.anchors),
        PARSER,
        scripts,
        compact_json(content.seo._replace(sketch=content.seo.sketch.hex())),  # type: ignore[arg-type]
        packed_signature,
    )
    return _shared_row(db, "contents", "\0".join(map(str, values)).encode(errors="replace"), values)


def _link_list(db: sqlite3.Connection, links: Links, ids: Mapping[str, int]) -> int | None:
    if not links:
        return None
    numbers, labels = list(map(ids.__getitem__, links.targets)), links.labels
    targets = struct.pack(f"<{len(links)}I", *map(numbers.__getitem__, links.places))
    return _shared_row(db, "link_lists", targets + labels.encode(), (targets, labels))


def _shared_row(db: sqlite3.Connection, table: str, key: bytes, values: Sequence[object]) -> int:
    """Return the id of the row with these values, which is added if there is none."""
    digest = hashlib.sha256(key).digest()[:16]
    found = db.execute(f"SELECT id FROM {table} WHERE digest = ?", (digest,)).fetchone()
    if found:
        return int(found[0])
    insert = f"INSERT INTO {table} VALUES (NULL, ?{', ?' * len(values)})"
    return db.execute(insert, (digest, *values)).lastrowid or 0


def surplus(runs: Sequence[Run], keep: int) -> list[Run]:
    """Return the runs to delete: all but the latest few, the last whole map and any running."""
    kept = [run for run in runs if run.state is not State.FAILED][-keep:]
    kept += [run for run in runs if run.state is State.FINISHED][-1:]
    return [run for run in runs[:-1] if run not in kept and run.state is not State.RUNNING]


def delete_maps(store: Store, runs: Sequence[Run]) -> None:
    """Delete runs, and whatever only they refer to. Later runs reuse the space."""
    if not runs:
        return
    with store.transaction() as db:
        # Asked under the lock, since one may have been resumed after it was chosen.
        going = {run.id for run in list_runs(store) if run.state is State.RUNNING}
        deleted = [run.id for run in runs if run.id not in going]
        numbers = [(number,) for number in deleted]
        for table in _TABLES:
            db.executemany(f"DELETE FROM {table} WHERE run = ?", numbers)
        for number in deleted:
            forget_texts(db, number)
        db.executemany("DELETE FROM runs WHERE id = ?", numbers)
        delete_unused_documents(db)
        db.execute("DELETE FROM contents WHERE id NOT IN (SELECT coalesce(content, 0) FROM pages)")
        db.execute(
            "DELETE FROM link_lists WHERE id NOT IN (SELECT link_list FROM listings"
            " UNION SELECT link_list FROM stylesheets UNION SELECT link_list FROM translations"
            " UNION SELECT coalesce(links, 0) FROM contents"
            " UNION SELECT coalesce(resources, 0) FROM contents"
            " UNION SELECT coalesce(jumps, 0) FROM contents)"
        )
    for number in deleted:
        remove_lock(store, number)  # A run that was killed left it.
