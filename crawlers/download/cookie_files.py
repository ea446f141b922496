"""WEBWEFT_COOKIES: a cookies.txt, or Playwright's storage state."""

import json
from typing import Any

from webweft.pipelines.errors import BadInput
from webweft.pipelines.inputs.source import Source

_FORMS = "WEBWEFT_COOKIES should name a cookies.txt or Playwright's storage state"


def read_cookie_file(path: str) -> dict[str, Any]:
    """As a storage state. No message quotes the file, since any part may be a secret."""
    source = Source(path)
    with source.open() as file:
        text = file.read().removeprefix("\ufeff")
    if not text.strip():
        raise BadInput(f"{source.name} is empty: {_FORMS}")
    try:
        if not text.lstrip().startswith(("{", "[")):
            return {"cookies": _from_lines(source, text), "origins": []}
        state = json.loads(text)
        state = state if isinstance(state, dict) else {"cookies": state}  # As extensions save it.
        cookies = [
            _cookie(
                each["domain"],
                each.get("path") or "/",
                bool(each.get("secure")),
                each.get("expires", each.get("expirationDate")),
                each["name"],
                each["value"],
            )
            | {"httpOnly": bool(each.get("httpOnly"))}
            for each in state["cookies"]
        ]
        origins = [
            {"origin": str(each["origin"]), "localStorage": _items(each["localStorage"])}
            for each in state.get("origins", ())
        ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise BadInput(f"{source.name} is damaged: {_FORMS}") from None
    return {"cookies": cookies, "origins": origins}


def _items(stored: list[dict[str, Any]]) -> list[dict[str, str]]:
    return [{key: str(item[key]) for key in ("name", "value")} for item in stored]


def _from_lines(source: Source, text: str) -> list[dict[str, Any]]:
    cookies = []
    for number, whole in enumerate(text.splitlines(), 1):
        line = whole.strip().removeprefix("#HttpOnly_")
        if line and not line.startswith("#"):
            try:  # An editor may have turned its tabs into spaces.
                domain, below, path, secure, expires, name, *value = line.split(None, 6)
                domain = "." * (below.upper() == "TRUE") + domain.lstrip(".")
                cookie = _cookie(
                    domain, path, secure.upper() == "TRUE", expires, name, "".join(value)
                )
            except ValueError:
                raise source.error(number, f"it is no cookie: {_FORMS}") from None
            cookies.append(cookie | {"httpOnly": line != whole.strip()})
    return cookies


def _cookie(
    domain: str, path: str, secure: bool, expires: Any, name: str, value: str
) -> dict[str, Any]:
    until = float(expires or 0)
    facts = {"domain": domain.lower(), "path": path, "secure": secure, "name": name, "value": value}
    return facts | {"expires": min(until, 253402300799) if until > 0 else -1}
