"""A list of feeds as a table, such as the one that `export feeds` writes."""

from collections.abc import Iterator

from webweft.crawlers.feeds.list_formats import Row, folders_in
from webweft.pipelines.inputs.joined import SEPARATOR
from webweft.pipelines.inputs.layout import Column
from webweft.pipelines.inputs.source import Source
from webweft.pipelines.inputs.table import read_table

# Beside a column for the feed, `url` is the site's. Beside `url`, `feed` is a name.
_URL_HEADINGS = ("xml_url", "rss_url", "rss_feed", "feed_link", "rss", "url", "feed")
COLUMNS = (
    Column("feed_url", _URL_HEADINGS, may_be_empty=True, prose=True),
    Column("title", ("name",), required=False, from_web=True, prose=True),
    Column("folders", ("folder", "category"), required=False, from_web=True, prose=True),
)


def table_rows(source: Source) -> Iterator[Row]:
    table = read_table(source, COLUMNS)
    rows = zip(table.lines, table["feed_url"], table["title"], table["folders"], strict=True)
    for line, url, name, folders in rows:
        if not url.startswith(("#http", "# ")):
            yield Row(line, url, name, folders_in(folders.split(SEPARATOR)))
