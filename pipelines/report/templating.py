"""The templates, and what they may call."""

import re
from datetime import datetime
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from webweft.pipelines.report.tables import packed
from webweft.pipelines.wording import counted


def render(template: str, **values: object) -> Markup:
    return Markup(_ENVIRONMENT.get_template(template).render(values))


def route(part: str, view: str = "", **filters: object) -> str:
    """
    >>> route("site:example.com", "pages", under="/a b/")
    '#site:example.com/pages?under=%2Fa%20b%2F'
    """
    query = urlencode(filters, quote_via=quote)
    return f"#{part}{view and '/'}{view}{query and '?'}{query}"


def is_web_url(text: str) -> bool:
    """Nothing else may become a link."""
    return bool(re.match("https?://", text, re.IGNORECASE))


def _moment(iso_time: str) -> str:
    """
    >>> _moment("2026-03-01T09:05:00Z")
    '1 Mar 2026, 09:05 UTC'
    """
    return f"{datetime.fromisoformat(iso_time):%d %b %Y, %H:%M} UTC".lstrip("0")


_ENVIRONMENT = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_ENVIRONMENT.globals["route"] = route
_ENVIRONMENT.tests["web_url"] = is_web_url
_ENVIRONMENT.filters |= {
    "packed": packed,
    "counted": counted,
    "moment": _moment,
    "commas": "{:,}".format,
}
