"""What the poller asks of its parser processes, and what it remembers of a source with no feed.

These are plain data, so that the poller can make them without importing any parser.
"""

from msgspec import Struct, field

from webweft.crawlers.parsing.feeds.document import Document, Item

MAX_NEW_URLS = 1000  # Of one poll of a sitemap. More are only remembered.


class ShownLink(Struct, array_like=True):
    """An item of a list as the last poll saw it."""

    guid: str
    title: str
    published: float | None
    is_skipped: bool = False  # It is an old post that scrolled into view.


class ListMemory(Struct):
    places: list[int] = []  # Where the list's links stand in the markup.
    former_places: list[int] = []  # The same, before the last redesign.
    rotating: list[int] = []  # The places whose links differ from one fetch to the next.
    shown: list[ShownLink] = []
    other_length: int = 0  # Of the page's text outside the list.
    grows_at_top: bool = False


class TextMemory(Struct):
    lines: list[str] = []  # The text against which the next change is measured.
    former_lines: list[str] = []  # The same, before it was last replaced as a whole.
    seen_at: float = 0
    changes: int = 0
    noisy_values: set[str] = set()  # Where numbers differ from one fetch to the next.
    noisy_regions: set[tuple[str, str, int]] = set()  # The lines around such text, and its size.
    last_digest: str = ""
    streak: int = 0  # The polls in a row at which only numbers changed.
    transitions: dict[str, float] = {}  # When each recent change was last seen.


class PageMemory(Struct):
    """What is known of a web page. It has `links` if it is a list, and otherwise `text`."""

    headline: str = ""
    is_rendered: bool = False
    links: ListMemory | None = None
    text: TextMemory | None = None
    has_end_tag: bool = False  # It ends with </html>, which many pages leave out.


class FeedJob(Struct, tag=True):
    body: bytes
    url: str
    content_type: str


class PageJob(Struct, tag=True):
    looks: list[str]  # The page's HTML, from one fetch or from two that were moments apart.
    url: str
    selector: str
    title: str
    headline: str  # The title and the main heading, by which the page is known again.
    trouble: str  # What the page seems to be if its content is gone, such as "a login form".
    now: float
    memory: PageMemory | None
    has_lasted: bool  # The last polls did not recognise the page either.


class PageReading(Struct):
    document: Document | None = None  # None if the page is not recognised.
    memory: PageMemory = field(default_factory=PageMemory)
    cause: str = ""
    wants_second_look: bool = False


class SitemapJob(Struct, tag=True):
    body: bytes
    url: str
    max_bytes: int
    known: bytes  # The hashes of the URLs that have been seen.


class SitemapReading(Struct):
    children: list[tuple[str, str]] | None = None  # For an index: each URL and its lastmod.
    count: int = 0
    new_hashes: bytes = b""
    new_items: list[Item] = []  # The newest of those.
    is_news: bool = False


class ArticleJob(Struct, tag=True):
    html: str
    url: str
    title: str
    teaser: str


Job = FeedJob | PageJob | SitemapJob | ArticleJob


class Answer(Struct):
    """A process's answer: the field for that job, or else the reason why there is none."""

    document: Document | None = None
    page: PageReading | None = None
    sitemap: SitemapReading | None = None
    article: str = ""
    cause: str = ""
    is_page: bool = False
