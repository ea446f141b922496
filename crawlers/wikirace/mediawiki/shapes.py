"""The form of the Action API's answers. An old wiki, or an imitation, may give another."""

from collections.abc import Mapping
from typing import Any

_STEPS = ("normalized", "converted", "redirects")
_LISTS = ("pages", "backlinks", "search", "allpages")
_LISTS_OF_A_PAGE = ("links", "linkshere", "redirects")


def is_as_asked(answer: dict[str, Any], parameters: Mapping[str, object]) -> bool:
    found = answer.get("query", {})
    if not isinstance(found, dict) or not isinstance(answer.get("continue", {}), dict):
        return False
    if "query-continue" in answer or "error" in answer or "errors" in answer:
        return False
    # Each title is a page, or on another wiki, or in a loop of redirects.
    lists_pages = parameters.get("titles") and "generator" not in parameters
    if lists_pages and not any(map(found.get, ("pages", "interwiki", "redirects"))):
        return False
    return (
        _holds(found, _STEPS, "from", "to")
        and _holds(found, _LISTS, "title")
        and all(map(_is_page, found.get("pages", ())))
    )


def _is_page(page: dict[str, Any]) -> bool:
    return (
        _holds(page, _LISTS_OF_A_PAGE, "title")
        and isinstance(page.get("pageprops", {}), dict | list)
        and isinstance(page.get("missing", False), bool)
        and (isinstance(page.get("ns"), int) or page.get("invalid") is True)
    )


def _holds(record: dict[str, Any], names: tuple[str, ...], *keys: str) -> bool:
    """Whether each of these, if it is there, is a list of records with text under those keys."""
    return all(
        isinstance(rows := record.get(name, []), list)
        and all(isinstance(row, dict) and isinstance(row.get(k), str) for row in rows for k in keys)
        for name in names
    )
