"""URLs that give themselves away: each is the last with a little more of the same."""

import re
from urllib.parse import unquote

from webweft.crawlers.parsing.urls import path_of


def has_grown_a_repeat(url: str, finder: str) -> bool:
    """Whether a part comes four times in a row, and more often than on the page before.

    >>> has_grown_a_repeat("http://a.test/x/y/x/y/x/y/x/y/", "http://a.test/x/y/x/y/x/y/")
    True
    >>> has_grown_a_repeat("http://a.test/jobs/all/all/all/all", "http://a.test/")
    False
    """
    repeats = _most_repeats(url, at_least=4)
    return repeats > 0 and 0 < _most_repeats(finder, at_least=2) < repeats


def holds_itself(url: str) -> bool:
    """Whether a parameter holds this same URL with this same parameter.

    >>> holds_itself("http://a.test/login?next=/join%3Fnext%3D/login%253Fnext%253D/")
    True
    >>> holds_itself("http://a.test/index.php?back=/index.php%3Fid%3D3")
    False
    """
    if "?" not in url:
        return False
    path, _, query = path_of(url).partition("?")
    for name, _, value in (pair.partition("=") for pair in query.split("&")):
        while value != (plainer := unquote(value)):
            value = plainer
        if f"{name}=" in value.partition(f"{unquote(path)}?")[2]:
            return True
    return False


def _most_repeats(url: str, at_least: int) -> int:
    """How often up to four folders or parameters, not all numbers, come in a row. Or else 0."""
    parts = re.split("[/?&]", url)[3:]
    most = 0
    if len(parts) - len(set(parts)) >= at_least - 1:
        for size in range(1, 5):
            matched = 0
            for index in range(size, len(parts)):
                matched = matched + 1 if parts[index] == parts[index - size] else 0
                if not "".join(parts[index - size : index]).isdigit():
                    most = max(most, 1 + matched // size)
    return most if most >= at_least else 0
