"""Decide what a check is of: a build with its base URL and its host, or Markdown files."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from webweft.crawlers.parsing.markup import TooComplex
from webweft.crawlers.parsing.urls import identity
from webweft.crawlers.parsing.xml_sitemaps import read_sitemap
from webweft.crawlers.runtime import console
from webweft.crawlers.sitemap.folder.host import (
    Folder,
    Host,
    NotRead,
    file_at,
    is_markdown,
    page_type,
)
from webweft.crawlers.sitemap.folder.options import CheckOptions
from webweft.crawlers.sitemap.folder.providers import choose_provider
from webweft.crawlers.sitemap.folder.reader import read_page_file
from webweft.crawlers.sitemap.folder.rule_files import RuleFiles
from webweft.crawlers.sitemap.listings import MAX_BYTES
from webweft.crawlers.sitemap.renaming import NO_BASE, base_among
from webweft.pipelines.errors import BadInput
from webweft.pipelines.wording import counted

UNKNOWN_BASE = "http://folder.invalid/"
FILES_SAMPLED = 10
SKIPPED_RULES_SHOWN = 5


def open_host(check: CheckOptions, max_bytes: int) -> Host:
    """Return the host that serves what is checked, and say what was inferred. Raises `BadInput`."""
    for name in check.paths:
        if name.startswith(("http://", "https://")):
            raise BadInput("check reads files: for a URL, run crawl sitemap -a domain=URL")
        path = os.path.expanduser(name)  # noqa: PTH111, since `Path.exists` may raise.
        if not os.path.exists(path):  # noqa: PTH110
            raise BadInput(f"{name} does not exist: name a built site's folder, or Markdown")
        if not Path(path).is_dir() and not is_markdown(os.path.realpath(path)):
            raise BadInput(f"{name} is not a folder or Markdown: for HTML, name the site's folder")
    first = Path(check.paths[0]).expanduser()
    may_be_build = len(check.paths) == 1 and first.is_dir() and not check.markdown
    is_plainly_build = may_be_build and os.path.lexists(first / "index.html")
    if not is_plainly_build and (host := _open_markdown(check, may_be_build)):
        if check.host or check.base not in (None, NO_BASE):
            console.say("--base and --host are for builds, and do not apply to Markdown.")
        return host
    return _open_build(check, max_bytes)


def _open_markdown(check: CheckOptions, may_be_build: bool) -> Host | None:
    """Return the host of the Markdown that was named, or None if the one folder is a build."""
    from webweft.crawlers.sitemap.folder.repository import Repository, RepositoryHost

    repository = Repository(check.paths)
    for name, paths in repository.files.items():
        html = list(filter(page_type, paths))
        markdown = sum(map(is_markdown, paths))
        if may_be_build and (html or not markdown):
            return None
        if len(html) > markdown and not check.markdown:
            raise BadInput(
                f"{name} is a build, since it has {repository.shown(html[0])}: check it on its own,"
                " or add --markdown for its Markdown"
            )
        if not markdown:
            raise BadInput(f"{name} has no Markdown file")
        if html and not check.markdown:
            console.say(f"{name} is mostly Markdown, so its HTML is not checked.")
    console.say(
        f"Checking {counted(len(repository.pages), 'Markdown file')} by GitHub's rules,"
        f" with {repository.root} as the root. Hidden and ignored folders are left out."
    )
    return RepositoryHost(repository, UNKNOWN_BASE)


def _open_build(check: CheckOptions, max_bytes: int) -> Host:
    folder = Folder(check.paths[0])
    if sum(map(is_markdown, folder.sizes)) >= len(folder.pages):
        console.say(
            f"Taking the folder for a build, since it has {folder.pages[0]}."
            " --markdown checks its Markdown instead."
        )
    base = _choose_base(folder, check.base, max_bytes)
    files = RuleFiles(folder.given, folder.sizes, base)
    provider, evidence = choose_provider(check.host, files)
    if evidence:
        console.say(f"Taking the host for {provider.title}, by {evidence}. --host names another.")
    host = Host(folder, base, provider, provider.read_rules(files))
    for rule in files.skipped[:SKIPPED_RULES_SHOWN]:
        console.say(f"The host ignores a rule. {rule}")
    if more := len(files.skipped[SKIPPED_RULES_SHOWN:]):
        console.say(f"It ignores {counted(more, 'other rule')} too.")
    return host


def _choose_base(folder: Folder, given: str | None, max_bytes: int) -> str:
    if given:
        return UNKNOWN_BASE if given == NO_BASE else given
    if found := _find_base(folder, max_bytes):
        console.say(f"Taking the folder for {found[0]}, by {found[1]}. --base names another.")
        return found[0]
    console.say("The site's URL is unknown, so absolute links count as external. --base gives it.")
    return UNKNOWN_BASE


@dataclass(frozen=True)
class _ServedPaths:
    """The URL paths that a folder serves, as a container for `base_among`."""

    folder: Folder

    def __contains__(self, path: object) -> bool:
        return bool(self.file(str(path)))

    def file(self, path: str) -> str | None:
        name = unquote(path)
        return file_at(self.folder, name) or file_at(self.folder, f"{name}/")


def _find_base(folder: Folder, max_bytes: int) -> tuple[str, str] | None:
    """Return the URL at which a folder is published, and the evidence for it."""
    names = [name for name in folder.sizes if name.startswith("sitemap") and ".xml" in name]
    for name in sorted(names, key=len)[:FILES_SAMPLED]:
        with suppress(TooComplex, NotRead):
            listing = read_sitemap(folder.read(name, MAX_BYTES), UNKNOWN_BASE, MAX_BYTES)
            if base := _base_of_urls(listing.urls if listing else [], folder):
                return base, name
    sample = folder.pages[:: max(1, len(folder.pages) // FILES_SAMPLED)]
    visits = [read_page_file(str(folder.root / path), UNKNOWN_BASE, max_bytes) for path in sample]
    pages = [visit.content for visit in visits if visit.content]
    if base := _base_of_urls([page.canonical or "" for page in pages], folder):
        return base, "its canonical links"
    linked = dict.fromkeys(url for page in pages for url in page.links.targets)
    base = _base_of_links(list(linked), folder)
    return (base, "its links") if base else None


def _base_of_links(urls: list[str], folder: Folder) -> str | None:
    """Infer the base from absolute links, if more pages are linked that way than relatively."""

    def pages_under(base: str) -> int:
        """Count only pages, since a file such as a README may be linked in its repository."""
        paths = (url.removeprefix(base) for url in urls if url.startswith(base) and url != base)
        return sum(bool(page_type(_ServedPaths(folder).file(path) or "")) for path in paths)

    base = _base_of_urls(urls, folder)
    return base if base and pages_under(base) > max(1, pages_under(UNKNOWN_BASE)) else None


def _base_of_urls(urls: list[str], folder: Folder) -> str | None:
    base = base_among(
        (url for url in urls if not url.startswith(UNKNOWN_BASE)), _ServedPaths(folder)
    )
    return identity(base) if base else None
