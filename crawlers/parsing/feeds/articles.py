"""Take an entry's full text from its page, if that page really has it."""

import re

from webweft.analysis.content import extract
from webweft.analysis.content.tree import count_words
from webweft.analysis.search.words import words
from webweft.crawlers.parsing.feeds.jobs import ArticleJob
from webweft.pipelines.wording import printable

MAX_LENGTH = 200_000  # Characters.
PREVIEW_WORDS = 400  # A longer text is an article, whatever it says about subscribing.

_IS_NOT_FREE = re.compile(r"(?i)isAccessibleForFree[\"']?\s*(?::|content=)\s*[\"']?false")
_ASKS_TO_PAY = re.compile(
    r"(?i)(?:subscribe|sign in|log in|register|subscription|account)\b[^.!?]{0,40}\bto"
    r" (?:continue|keep|read|unlock)"
    r"|to (?:continue|keep) reading\W+(?:please )?(?:subscribe|sign|log)"
    r"|(?:subscribers|members)[ -]only|(?:only (?:available )?|reserved |exclusive )(?:for|to)"
    r" (?:\w+ )?(?:subscribers|members)|already a subscriber|réservé aux abonnés"
    r"|nur für abonnenten|(?:solo|exclusivo) para suscriptores"
)


def read_article(job: ArticleJob) -> str:
    """Return the text, with a line for each paragraph, or "" if the teaser should stay."""
    content = extract(job.url, job.html)
    if not content.is_article or content.word_count < 1.2 * count_words(job.teaser):
        return ""
    text = content.text[:MAX_LENGTH]
    if content.word_count < PREVIEW_WORDS and (
        _IS_NOT_FREE.search(job.html) or _ASKS_TO_PAY.search(text)
    ):
        return ""
    if not _is_about(job, text):
        return ""
    lines = (" ".join(line.split()) for line in text.splitlines())
    return "\n".join(printable(line) for line in lines if line)


def _is_about(job: ArticleJob, text: str) -> bool:
    """Return whether a text has most of the entry's title or teaser. A sitemap gives neither."""
    found = set(words(text))
    sought = [set(words(each)) for each in (job.title, job.teaser)]
    telling = [{word for word in each if len(word) > 3} or each for each in sought if each]
    return not telling or any(len(each & found) >= 0.7 * len(each) for each in telling)
