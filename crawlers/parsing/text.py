"""Clean text from the web, so that it is safe to store and show."""

from webweft.pipelines.wording import printable

MAX_TEXT = 1000


def clean_text(text: str) -> str:
    """Return text as one line of limited length, safe for a terminal and for XML."""
    return printable(" ".join(text.split())[:MAX_TEXT])


def lowered(text: str) -> str:
    """Return text in the form that word lists are matched against."""
    return text.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
