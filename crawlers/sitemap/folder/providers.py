"""The static hosts that `check` can imitate, and how to tell which one a folder is built for.

The URLs at which each serves a page are as github.com/slorber/trailing-slash-guide found them.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple
from urllib.parse import urlsplit

from webweft.crawlers.sitemap.folder.redirects import Rule
from webweft.crawlers.sitemap.folder.rule_files import (
    RuleFiles,
    cloudflare_rules,
    netlify_rules,
    vercel_rules,
)


class Endings(NamedTuple):
    """What may follow `/a` in a URL of the page `a.html` or `a/index.html`. Any other is a 404."""

    served: tuple[str, ...]  # The first gives the page's own URL.
    redirected: tuple[str, ...] = ()

    def all_served(self) -> "Endings":
        return Endings(self.served + self.redirected)


@dataclass(frozen=True)
class Provider:
    title: str
    file: Endings
    index: Endings
    read_rules: Callable[[RuleFiles], Iterable[Rule]] = lambda files: ()
    redirect_status: int = 301
    ignores_case: bool = False
    domains: tuple[str, ...] = ()
    own_files: tuple[str, ...] = ()  # In the folder or beside it.


_ANY_FILE = Endings((".html", "", "/"))
_ANY_INDEX = Endings(("/", "/index.html", ""))
_INDEX_WITH_SLASH = Endings(("/", "/index.html"), redirected=("",))

UNKNOWN = Provider("any host", _ANY_FILE, _ANY_INDEX, netlify_rules)
PROVIDERS = {
    "netlify": Provider(
        "Netlify",
        file=Endings((".html", ""), redirected=("/",)),
        index=_INDEX_WITH_SLASH,
        read_rules=netlify_rules,
        ignores_case=True,
        domains=(".netlify.app",),
        own_files=("netlify.toml",),
    ),
    "cloudflare": Provider(
        "Cloudflare Pages",
        file=Endings(("",), redirected=(".html", "/")),
        index=Endings(("/",), redirected=("/index.html", "")),
        read_rules=cloudflare_rules,
        redirect_status=308,
        domains=(".pages.dev",),
        own_files=("_routes.json", "_worker.js"),
    ),
    "github": Provider(
        "GitHub Pages",
        file=Endings((".html", "")),
        index=_INDEX_WITH_SLASH,
        domains=(".github.io",),
    ),
    "vercel": Provider(
        "Vercel",
        file=Endings((".html",)),
        index=_ANY_INDEX,
        read_rules=vercel_rules,
        redirect_status=308,
        domains=(".vercel.app",),
        own_files=("vercel.json",),
    ),
}
# Generators write these wherever a site is published, so any other evidence outweighs them.
_GITHUB_FILES = ("CNAME", ".nojekyll")


def choose_provider(name: str | None, files: RuleFiles) -> tuple[Provider, str | None]:
    """Return the provider that was named or can be inferred, and the evidence if it was inferred.

    An inferred one serves a page under each spelling that it would redirect, since a guess is no
    ground for a finding on every page.
    """
    evidence = None
    if not name and (found := _infer(files)):
        name, evidence = found
    provider = PROVIDERS[name] if name else UNKNOWN
    if name == "vercel":
        provider = _with_vercel_settings(provider, files)
    if evidence:
        provider = replace(
            provider, file=provider.file.all_served(), index=provider.index.all_served()
        )
    return provider, evidence


def _infer(files: RuleFiles) -> tuple[str, str] | None:
    domain = urlsplit(files.base).hostname or ""
    by_file: dict[str, str] = {}
    for name, provider in PROVIDERS.items():
        if domain.endswith(provider.domains):
            return name, domain
        if own := next(filter(files.find, provider.own_files), None):
            by_file[name] = own
    if by_file:
        return by_file.popitem() if len(by_file) == 1 else None
    if "_redirects" in files.names:  # GitHub Pages does not read it.
        return None
    return next((("github", own) for own in _GITHUB_FILES if own in files.names), None)


def _with_vercel_settings(provider: Provider, files: RuleFiles) -> Provider:
    """Apply `cleanUrls` and `trailingSlash`, which choose among a page's URLs."""
    settings = files.vercel
    slashes = {True: ("/",), False: ("",), None: ("", "/")}[settings.trailing_slash]
    index = slashes[::-1]
    if not settings.clean_urls:
        return replace(provider, index=Endings((*index, "/index.html")))
    return replace(
        provider, file=Endings(slashes, (".html",)), index=Endings(index, ("/index.html",))
    )
