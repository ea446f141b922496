"""What a user is told about the ends of a race, in either mode."""

from collections.abc import Sequence

from webweft.crawlers.runtime.console import say
from webweft.pipelines.errors import BadInput


def no_such_page(name: str, near: Sequence[str]) -> BadInput:
    hint = f". Near it: {', '.join(map(repr, near))}" if near else ""
    return BadInput(f"there is no page {name!r}{hint}")


def not_an_article(name: str) -> BadInput:
    return BadInput(f"{name!r} is not an article, and a race on a wiki runs through articles only")


def note_disambiguation(name: str, marked: bool) -> None:
    if marked or name.endswith("(disambiguation)"):
        say(f"{name} is a disambiguation page. You may have meant one of the pages that it lists.")
