"""The kinds of problem that an audit finds."""

from typing import NamedTuple

SEVERITIES = ("error", "warning", "note")
DEEPEST = 4  # Clicks from the start.


class Kind(NamedTuple):
    severity: str
    about: str


KINDS = {
    "broken": Kind("error", "A link, or something that a page loads, leads to nothing."),
    "redirect_loop": Kind("error", "A link redirects without end."),
    "mixed_content": Kind("error", "An https page loads something over http."),
    "wrong_target": Kind("error", "A listed URL does not end where it should."),
    "to_home": Kind("error", "A listed URL is sent to the home page."),
    "fragment": Kind("warning", "A link names a #fragment that its page lacks."),
    "redirect_chain": Kind("warning", "A link goes through two redirects or more."),
    "temporary": Kind("warning", "A listed URL has a redirect that is not permanent."),
    "chain": Kind("warning", "A listed URL goes through two redirects or more."),
    "canonical": Kind("warning", "A canonical link names a URL that cannot be indexed."),
    "hreflang": Kind("warning", "A link to a translation is dead, one-way or in no language."),
    "sitemap": Kind("warning", "An XML sitemap is damaged, or lists what cannot be indexed."),
    "forbidden": Kind("warning", "A link gets 403, while the rest of the site answers."),
    "script_error": Kind("warning", "A script fails, or a request that the page needs does."),
    "missing_title": Kind("warning", "A page has no title."),
    "duplicate_title": Kind("warning", "Different pages have the same title."),
    "duplicate_content": Kind("warning", "Several URLs have the same page, or nearly."),
    "orphan": Kind("warning", "A sitemap lists a page that nothing links to."),
    "trap": Kind("warning", "Links lead into an endless run of URLs."),
    "redirect": Kind("note", "A link goes through a redirect."),
    "missing_description": Kind("note", "A page has no description."),
    "duplicate_description": Kind("note", "Different pages have the same description."),
    "missing_h1": Kind("note", "A page has no main heading."),
    "missing_alt": Kind("note", "An image has no alt attribute."),
    "json_ld": Kind("note", "A page's structured data is not valid JSON."),
    "noindex": Kind("note", "A page asks search engines to leave it out."),
    "needs_script": Kind("note", "Only scripts lead to a page, so most crawlers will miss it."),
    "deep": Kind("note", f"A page is over {DEEPEST} clicks from the start."),
    "unchecked": Kind("note", "A link could not be checked, and may well work."),
}

# Their URL is a link's target, for which another may be suggested.
OF_A_TARGET = (
    "broken",
    "fragment",
    "redirect_chain",
    "canonical",
    "hreflang",
    "sitemap",
    "redirect",
)
ORDER = {kind: place for place, kind in enumerate(KINDS)}  # Worst first.


class Finding(NamedTuple):
    kind: str
    url: str
    detail: str
    found_on: str | None
    text: str | None
    severity: str
    suggestion: str | None = None  # The URL that was probably meant.

    @property
    def key(self) -> tuple[str, str, str]:
        """What makes it the same problem in another run. A trap is cut at a new URL each time."""
        if self.kind == "trap":
            return self.kind, self.detail, ""
        return self.kind, self.url, self.found_on or ""


def finding(
    kind: str, url: str, detail: str, found_on: str | None = None, text: str | None = None
) -> Finding:
    return Finding(kind, url, detail, found_on, text, KINDS[kind].severity)
