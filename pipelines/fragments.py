from collections.abc import Container
from urllib.parse import quote, unquote

_KEPT_IN_A_FRAGMENT = "".join(set(map(chr, range(0x21, 0x7F))) - set('"<>`'))


def leads_somewhere(fragment: str, anchors: Container[str]) -> bool:
    """Whether a browser finds a fragment among a page's ids and anchor names.

    This is the HTML standard's "select the indicated part". A route, such as #/inbox, is for the
    page's scripts to find.

    >>> [leads_somewhere(name, {"é"}) for name in ("%C3%A9", "É", "TOP", ":~:text=x", "!/inbox")]
    [True, False, True, True, True]
    """
    name = fragment.partition(":~:")[0].rstrip().translate({9: None, 10: None, 13: None})
    decoded = unquote(name)
    return (
        decoded in anchors
        or quote(name, safe=_KEPT_IN_A_FRAGMENT) in anchors
        or decoded.lower() in ("", "top")
        or name.startswith(("/", "!"))
    )
