"""The Wikispeedia link graph in a real MediaWiki on loopback, laid out as Wikipedia is.

The SQL is for MediaWiki 1.39, as in Debian 12. Version 1.43 changed `pagelinks`.
"""

import hashlib
import os
import re
import secrets
import sqlite3
import subprocess
import tempfile
import urllib.parse
import zlib
from contextlib import contextmanager
from pathlib import Path

from tests.support.php import LOG_REQUEST, php_server
from tests.support.server import free_port

MEDIAWIKI = Path("/usr/share/mediawiki")
PASSWORD = secrets.token_hex(16)  # Admin's.
STAMP = "20240101000000"
NAMESPACES = {"Talk": 1, "Portal": 100}

# Every link of the real graph to the right-hand page whose source hashes to an
# even number goes through the redirect instead, so reachability is unchanged.
ALIASES = {
    "Hitler": "Adolf_Hitler",
    "USA": "United_States",
    "UK": "United_Kingdom",
    "WWII": "World_War_II",
    "Einstein": "Albert_Einstein",
}

# Awkward cases, as an island that no real article links to.
EDGE_CASES = {
    "Fixture_start": "[[Fixture alias]] [[Fixture section]] [[Fixture double]] "
    "[[Fixture broken]] [[Fixture loop A]] [[Fixture red link]] [[Talk:Fixture start]]",
    "Fixture_alias": "#REDIRECT [[Fixture hidden]]",
    "Fixture_section": "#REDIRECT [[Fixture hidden#Part]]",
    "Fixture_double": "#REDIRECT [[Fixture alias]]",
    "Fixture_broken": "#REDIRECT [[Fixture nowhere]]",
    "Fixture_loop_A": "#REDIRECT [[Fixture loop B]]",
    "Fixture_loop_B": "#REDIRECT [[Fixture loop A]]",
    "Fixture_hidden": "Reached only through redirects.\n== Part ==\n[[Zebra]]",
    "Fixture_island": "No links in or out.",
    "Talk:Fixture_start": "[[Fixture talk only]]",
    "Fixture_talk_only": "Linked only from a talk page.",
    "Fixture_choices": "[[Fixture: a story]] [[Portal:Fixture]]",
    "Fixture:_a_story": "[[Fixture & (friends)?]]",
    "Fixture_&_(friends)?": "No links.",
    "Portal:Fixture": "[[Fixture portal only]]",
    "Fixture_portal_only": "Linked only from a portal.",
    "Fixture_noted_redirect": "#REDIRECT [[Fixture hidden]]\nSee also [[Fixture in a note]].",
    "Fixture_in_a_note": "Linked only from the text under a redirect.",
    "Fixture_to_noted": "[[Fixture noted redirect]]",
}
DISAMBIGUATION = "Fixture_choices"

# Two rows of 50 long titles, joined in their middle by one link.
_LEFT, _RIGHT = (
    [f"{side}_{'страница_' * 10}{n}" for n in range(50)] for side in ("Левая", "Правая")
)
EDGE_CASES |= dict.fromkeys(_LEFT, "No links.") | dict.fromkeys(_RIGHT, "[[Конец]]")
EDGE_CASES |= {
    "Начало": " ".join(f"[[{title}]]" for title in _LEFT),
    _LEFT[7]: "[[Мост]]",
    "Мост": f"[[{_RIGHT[9]}]]",
    "Конец": "No links.",
}

SETTINGS = """<?php
$wgSitename = 'Wikispeedia';
$wgServer = 'http://127.0.0.1:' . getenv( 'FIXTURE_PORT' );
$wgScriptPath = '/w';
$wgArticlePath = '/wiki/$1';
$wgDBtype = 'sqlite';
$wgDBname = 'wiki';
$wgSQLiteDataDir = __DIR__ . '/db';
$wgCacheDirectory = __DIR__ . '/cache';
$wgLocalisationCacheConf['store'] = 'array';
$wgMainCacheType = $wgParserCacheType = $wgMessageCacheType = $wgSessionCacheType =
    function_exists( 'apcu_enabled' ) && apcu_enabled() ? CACHE_ACCEL : CACHE_NONE;
$wgSecretKey = '%s';
$wgPingback = false;
$wgUseInstantCommons = false;
$wgEnableEmail = false;
$wgJobRunRate = 0;
$wgExtraNamespaces[100] = 'Portal';
$wgGroupPermissions['*']['edit'] = false;
$wgGroupPermissions['*']['createaccount'] = false;
wfLoadSkin( 'Vector' );
$wgDefaultSkin = 'vector-2022';
"""

ROUTER = r"""
// A low cap on the rows of a reply makes a small wiki behave as a large one does.
if ( $rows = getenv( 'FIXTURE_ROWS' ) ) {
    $cap = fn ( $value ) => $value === 'max' ? $rows : $value;
    $_GET = array_map( $cap, $_GET );
    $_POST = array_map( $cap, $_POST );
}
$path = explode( '?', $_SERVER['REQUEST_URI'] )[0];
if ( $path === '/robots.txt' && filesize( __DIR__ . '/robots.txt' ) ) {
    header( 'Content-Type: text/plain' );
    readfile( __DIR__ . '/robots.txt' );
    return;
}
if ( preg_match( '~^/w/(api|index|load)\.php$~', $path, $match ) ) {
    $entry = $match[1];
} elseif ( $path === '/' || str_starts_with( $path, '/wiki/' ) ) {
    $entry = 'index';
} else {
    http_response_code( 404 );
    return;
}
$_SERVER['SCRIPT_NAME'] = $_SERVER['PHP_SELF'] = "/w/$entry.php";
unset( $_SERVER['PATH_INFO'] );
chdir( getenv( 'MW_INSTALL_PATH' ) );
require "./$entry.php";
"""

# The rules of Wikipedia's robots.txt that matter to a racer.
ROBOTS = """User-agent: *
Allow: /w/api.php?action=mobileview&
Allow: /w/load.php?
Disallow: /w/
Disallow: /api/
Disallow: /wiki/Special:
"""


def read_rows(path):
    for line in path.read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            # Eight titles hold "__", which MediaWiki would normalise to "_".
            yield [re.sub("_+", "_", urllib.parse.unquote(cell)) for cell in line.split("\t")]


def wikitext_pages(data):
    """Return {title: wikitext} for the graph, its aliases and the edge cases."""
    links = {title: [] for (title,) in read_rows(data / "articles.tsv")}
    alias_of = {page: alias for alias, page in ALIASES.items() if page in links}
    for source, target in read_rows(data / "links.tsv"):
        if source != target:  # MediaWiki does not record self-links
            via = alias_of.get(target) if zlib.crc32(source.encode()) % 2 == 0 else None
            links[source].append((via or target).replace("_", " "))
    pages = {
        title: "\n".join(f"* [[{target}]]" for target in targets) or "No links."
        for title, targets in links.items()
    }
    pages.update({alias: f"#REDIRECT [[{page}]]" for page, alias in alias_of.items()})
    return pages | EDGE_CASES


def split_title(title):
    """Return (namespace number, database key, fragment)."""
    title, _, fragment = title.replace(" ", "_").partition("#")
    prefix, _, rest = title.partition(":")
    return (NAMESPACES[prefix], rest, fragment) if prefix in NAMESPACES else (0, title, fragment)


def sha1_base36(raw):
    number, digits = int(hashlib.sha1(raw).hexdigest(), 16), ""
    while number:
        number, digit = divmod(number, 36)
        digits = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + digits
    return digits.zfill(31)


def load(database, pages):
    db = sqlite3.connect(database)

    def insert(table, **row):
        marks = ",".join("?" * len(row))
        db.execute(f"INSERT INTO {table} ({','.join(row)}) VALUES ({marks})", [*row.values()])

    if "Main_Page" in pages:
        db.execute("DELETE FROM page")  # The installer's own.
    # Ids are shuffled: API replies are ordered by page id, and real ones aren't alphabetical.
    order = sorted(pages, key=lambda title: hashlib.sha1(title.encode()).digest())
    for n, title in enumerate(order, start=100):
        text = pages[title]
        size, sha1 = len(text.encode()), sha1_base36(text.encode())
        namespace, key, _ = split_title(title)
        targets = [split_title(link) for link in re.findall(r"\[\[(.+?)]]", text)]
        redirect = text.startswith("#REDIRECT")
        insert("text", old_id=n, old_text=text, old_flags="utf-8")
        insert(
            "content",
            content_id=n,
            content_size=size,
            content_sha1=sha1,
            content_model=1,
            content_address=f"tt:{n}",
        )
        insert("slots", slot_revision_id=n, slot_role_id=1, slot_content_id=n, slot_origin=n)
        insert(
            "revision",
            rev_id=n,
            rev_page=n,
            rev_actor=1,
            rev_timestamp=STAMP,
            rev_len=size,
            rev_parent_id=0,
            rev_sha1=sha1,
        )
        insert("revision_comment_temp", revcomment_rev=n, revcomment_comment_id=1)
        insert(
            "page",
            page_id=n,
            page_namespace=namespace,
            page_title=key,
            page_is_redirect=int(redirect),
            page_random=(n - 100) / len(order),
            page_touched=STAMP,
            page_links_updated=STAMP,
            page_latest=n,
            page_len=size,
            page_content_model="wikitext",
        )
        db.executemany(
            "INSERT OR IGNORE INTO pagelinks (pl_from, pl_from_namespace, pl_namespace, pl_title)"
            " VALUES (?,?,?,?)",
            [(n, namespace, ns, target) for ns, target, _ in targets],
        )
        if title == DISAMBIGUATION:
            insert("page_props", pp_page=n, pp_propname="disambiguation", pp_value="")
        if redirect:
            ns, target, fragment = targets[0]
            insert(
                "redirect",
                rd_from=n,
                rd_namespace=ns,
                rd_title=target,
                rd_interwiki="",
                rd_fragment=fragment,
            )
    db.commit()
    db.execute("ANALYZE")
    db.close()


def build(pages, robots, settings, work, env):
    for folder in ("db", "cache", "install", "docroot"):
        (work / folder).mkdir(parents=True)
    subprocess.run(
        [
            "php",
            MEDIAWIKI / "maintenance/install.php",
            "--dbtype=sqlite",
            "--dbname=wiki",
            f"--dbpath={work / 'db'}",
            f"--confpath={work / 'install'}",
            "--server=http://127.0.0.1",
            "--scriptpath=/w",
            f"--pass={PASSWORD}",
            "Wikispeedia",
            "Admin",
        ],
        env=env | {"MW_CONFIG_FILE": str(work / "install/LocalSettings.php")},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    load(work / "db/wiki.sqlite", pages)
    (work / "router.php").write_text(LOG_REQUEST + ROUTER)
    (work / "robots.txt").write_text(robots)
    (work / "LocalSettings.php").write_text(SETTINGS % secrets.token_hex(32) + settings)


@contextmanager
def mediawiki(pages, rows=None, robots=ROBOTS, settings=""):
    """`pages` is the wikitext of each title. With no `robots`, robots.txt is missing."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        env = os.environ | {
            "MW_INSTALL_PATH": str(MEDIAWIKI),
            "MW_CONFIG_FILE": str(work / "LocalSettings.php"),
            "FIXTURE_PORT": str(port),
            "FIXTURE_ROWS": str(rows or ""),
        }
        build(pages, robots, settings, work, env)
        with php_server(work, port, env) as wiki:
            yield wiki


def link_graph(data):
    """Each article's links, with titles as the wiki shows them."""
    links = {title.replace("_", " "): [] for (title,) in read_rows(data / "articles.tsv")}
    for source, target in read_rows(data / "links.tsv"):
        if source != target:
            links[source.replace("_", " ")].append(target.replace("_", " "))
    return links


def pairs(data):
    """Starts and ends from games that people played, with the fewest hops between them."""
    rows = read_rows(data / "pairs.tsv")
    return [
        (start.replace("_", " "), end.replace("_", " "), int(hops)) for start, end, hops in rows
    ]
