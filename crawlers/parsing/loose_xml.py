"""XML as sites write it."""

import re

_BARE_AMPERSAND = re.compile(rb"(<!\[CDATA\[.*?(?:\]\]>|\Z))|&(?!#?[\w.-]{1,32};)", re.DOTALL)


def escape_bare_ampersands(xml: bytes) -> bytes:
    """The commonest fault. feedparser would turn "Q&A" into "Q&A;", and lxml into "Q".

    >>> escape_bare_ampersands(b"Q&A &amp; <![CDATA[Q&A]]>")
    b'Q&amp;A &amp; <![CDATA[Q&A]]>'
    """
    return _BARE_AMPERSAND.sub(lambda found: found[1] or b"&amp;", xml)
