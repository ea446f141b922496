"""Read the files that configure a static host's redirects and rewrites, as that host reads them."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

import msgspec

from webweft.crawlers.parsing.headers import REDIRECTS
from webweft.crawlers.parsing.urls import WEB, normalize, origin_of, path_of
from webweft.crawlers.sitemap.folder.redirects import Rule
from webweft.pipelines.errors import BadInput
from webweft.pipelines.inputs.source import Source, shown

_Settings = TypeVar("_Settings")

CLOUDFLARE_STATIC_RULES = 2000
CLOUDFLARE_DYNAMIC_RULES = 100
CONDITIONAL = "only a rule with a condition answers it"

_STATUS = re.compile(r"([2-5]\d\d)(!?)")
_SIGNATURES = ("sign", "signed")  # These options of a Netlify proxy are not conditions.
# A parameter in path-to-regexp's syntax, such as /:name, /:name*, /:name(\d+) or (.*).
_VERCEL_PARAMETER = re.compile(
    r"\\(?P<escaped>.)|(?P<prefix>[/.]?)(?=:\w|\()(?::(?P<name>\w+))?"
    r"(?:\((?P<pattern>(?:\\.|[^\\()]|\((?:\\.|[^\\()]|\([^()]*\))*\))+)\))?(?P<repeat>[?*+]?)"
    r"|(?P<brace>\{|\}[?*+]?)|(?P<plain>.)"
)


class _NetlifyRedirect(msgspec.Struct):
    path: str = msgspec.field(name="from")
    to: str = ""
    status: int | str = 301
    force: bool = False
    query: dict[str, str] = {}
    conditions: dict[str, Any] = {}


class _NetlifySettings(msgspec.Struct):
    redirects: list[_NetlifyRedirect] = []


class _CloudflareRoutes(msgspec.Struct):
    include: list[str] = msgspec.field(default_factory=lambda: ["/*"])
    exclude: list[str] = []


class _VercelRoute(msgspec.Struct, rename="camel"):
    source: str
    destination: str
    permanent: bool = True
    status_code: int | None = None
    has: list[Any] = []
    missing: list[Any] = []


class VercelSettings(msgspec.Struct, rename="camel"):
    clean_urls: bool = False
    trailing_slash: bool | None = None
    redirects: list[_VercelRoute] = []
    rewrites: list[_VercelRoute] = []


@dataclass
class RuleFiles:
    """The configuration files of a build folder that is published at `base`."""

    folder: Path
    names: Collection[str]  # The paths of the folder's files.
    base: str
    skipped: list[str] = field(default_factory=list)  # The rules that the host ignores, and why.

    def find(self, name: str) -> Path | None:
        """Return a file in the folder, beside it, or in the current folder if that is above it."""
        if name in self.names or f"{name}/index.js" in self.names:
            return self.folder / name
        above = self.folder.resolve().parents
        places = [place for place in above if place in (above[0], Path.cwd())]
        return next((place / name for place in places if (place / name).is_file()), None)

    def settings(self, name: str, kind: type[_Settings]) -> _Settings:
        """Parse a JSON or TOML file. One that is absent gives the defaults."""
        if not (path := self.find(name)):
            return kind()
        decode = msgspec.toml.decode if path.suffix == ".toml" else msgspec.json.decode
        with Source(path).open() as file:
            text = file.read().removeprefix("\ufeff")
        try:
            return decode(text, type=kind)
        except msgspec.DecodeError as error:
            raise BadInput(f"cannot read {path}: {error}") from None

    @cached_property
    def vercel(self) -> VercelSettings:
        return self.settings("vercel.json", VercelSettings)

    def redirects(self, parse: Callable[[list[str], str], Rule | None]) -> Iterator[Rule]:
        """Yield the rules of `_redirects`. Hosts skip a line that they cannot parse."""
        if "_redirects" not in self.names:
            return
        source = Source(self.folder / "_redirects")
        for line, text in source.lines():
            words = re.sub(r"(?:^|\s)#.*", "", text).split()
            try:
                if words and (rule := parse(words, self.base)):
                    yield rule
            except ValueError as error:
                self.skipped.append(str(source.error(line, f"{shown(text)} {error}")))


def netlify_rules(files: RuleFiles) -> Iterator[Rule]:
    """Yield the rules of `_redirects`, and then those of netlify.toml."""
    yield from files.redirects(_netlify_line)
    for each in files.settings("netlify.toml", _NetlifySettings).redirects:
        query = [f"{name}={value}" for name, value in each.query.items()]
        status = f"{each.status}{'!' if each.force else ''}"
        conditions = [f"{name}=" for name in each.conditions]
        try:
            if rule := _netlify_line([each.path, *query, each.to, status, *conditions], files.base):
                yield replace(rule, file="netlify.toml")
        except ValueError as error:
            files.skipped.append(f"netlify.toml: the rule for {shown(each.path)} {error}")


def _netlify_line(words: list[str], base: str) -> Rule | None:
    """Parse a rule, or return None if it is for another domain. Raises `ValueError`."""
    path, *rest = words
    query = {}
    while rest and "=" in rest[0] and not rest[0].startswith(("/", *WEB)):
        name, _, value = rest.pop(0).partition("=")
        query[name] = value
    if not rest or not rest[0] or not path.startswith(("/", *WEB)):
        raise ValueError("should read like /old /new 301")
    target, *options = rest
    has_status = options and "=" not in options[0]
    written = _STATUS.fullmatch(options.pop(0) if has_status else "301")
    status = int(written[1]) if written else 0
    if not written or not (status in (200, *REDIRECTS) or status >= 400):
        raise ValueError("should end with a status such as 301")
    if any("=" not in option for option in options):
        raise ValueError("has more than a path, a target and a status")
    if path.startswith(WEB):
        try:
            url = normalize(path)
        except ValueError:
            raise ValueError("does not begin with a valid URL") from None
        if origin_of(url) != origin_of(base):
            return None
        path = path_of(url)
    path, target = _under_base(path, target, base)
    pattern = _pattern(path, exact_slash=False)
    has_condition = any(option.partition("=")[0].lower() not in _SIGNATURES for option in options)
    doubt = CONDITIONAL if has_condition else None
    return Rule(path, pattern, target, status, bool(written[2]), query, doubt)


def cloudflare_rules(files: RuleFiles) -> Iterator[Rule]:
    """Yield the rules of `_redirects`, then the routes of Functions, then an app's fallback."""
    static = dynamic = 0
    is_app = _is_one_page_with_scripts(files)
    for rule in files.redirects(_cloudflare_line):
        # Pages ignores this as a loop. It is meant for an app, which the fallback serves instead.
        if rule.path.endswith(("/*", "/")) and re.fullmatch(r"/(.*/)?index(\.html)?", rule.target):
            is_app |= rule.status == 200 and rule.is_catch_all
            files.skipped.append(f"_redirects: {shown(rule.path)} to an index page would loop")
            continue
        if dynamic or rule.pattern.groups:  # After the first wildcard, every rule is dynamic.
            dynamic += 1
        else:
            static += 1
        if dynamic > CLOUDFLARE_DYNAMIC_RULES or (not dynamic and static > CLOUDFLARE_STATIC_RULES):
            files.skipped.append(f"_redirects: {shown(rule.path)} is past the limit on rules")
        else:
            yield rule
    folder = unquote(path_of(files.base))
    if files.find("_worker.js") or files.find("_routes.json"):
        routes = files.settings("_routes.json", _CloudflareRoutes)
        pattern = re.compile(f"(?!{_any_route(routes.exclude)}){_any_route(routes.include)}")
        yield Rule("*", pattern, "", 200, doubt="only a Function can answer it", file="_worker.js")
    if is_app and "404.html" not in files.names:
        pattern = _pattern(f"{folder}*", exact_slash=True)
        yield Rule("*", pattern, path_of(files.base), 200, file="a site with no 404.html")


def _is_one_page_with_scripts(files: RuleFiles) -> bool:
    """Return whether a missing file may be an app's route. On other sites it is a soft 404."""
    pages = [name for name in files.names if name.endswith(".html")]
    return pages == ["index.html"] and b"<script" in Source(files.folder / pages[0]).read_bytes()


def _any_route(routes: list[str]) -> str:
    patterns = (
        re.escape(route).replace(r"/\*", "(?:/.*)?").replace(r"\*", ".*") for route in routes
    )
    return f"(?:{'|'.join(patterns)})$"


def _cloudflare_line(words: list[str], base: str) -> Rule:
    """Parse a rule, which wins over any file. Raises `ValueError`."""
    if len(words) not in (2, 3) or words[0].startswith(WEB):
        raise ValueError("should read like /old /new 301")
    path, target, status = (*words, "302")[:3]
    if not status.isdecimal() or int(status) not in (200, *REDIRECTS):
        raise ValueError("should end with 200, 301, 302, 303, 307 or 308")
    if status == "200" and target.startswith(WEB):
        raise ValueError("cannot proxy another site")
    path, target = _under_base("/" + path.removeprefix("/").partition("#")[0], target, base)
    return Rule(path, _pattern(path, exact_slash=True), target, int(status), is_forced=True)


def vercel_rules(files: RuleFiles) -> Iterator[Rule]:
    """Yield the redirects of vercel.json, which win over files, and its rewrites, which do not."""
    settings = files.vercel
    folder = re.escape(unquote(path_of(files.base)))
    if settings.trailing_slash is not None:
        # It adds no slash to a name with an extension.
        adding = r"(?!/\.well-known)/(?P<path>(?:.*/)?[^/.]+)", "/:path/"
        removing = rf"(?={folder}.)/(?P<path>.+)/", "/:path"
        pattern, target = adding if settings.trailing_slash else removing
        yield Rule("*", re.compile(pattern), target, 308, is_forced=True, file="vercel.json")
    for route in settings.redirects:
        status = route.status_code or (308 if route.permanent else 307)
        yield _vercel_rule(route, status, files.base)
    for route in settings.rewrites:
        yield _vercel_rule(route, 200, files.base)


def _vercel_rule(route: _VercelRoute, status: int, base: str) -> Rule:
    path, target = _under_base(route.source, route.destination, base)
    try:
        pattern = _vercel_pattern(path)
    except re.error as error:
        raise BadInput(f"vercel.json: {shown(route.source)} is no pattern: {error.msg}") from None
    names = dict(enumerate(pattern.groupindex, 1))
    target = re.sub(r"(:[A-Za-z]\w*)[*+]", r"\1", target)
    target = re.sub(r"\$(\d+)", lambda found: f":{names.get(int(found[1]), '')}", target)
    start = re.sub(r"[/.]?[:({\\].*", "*", path)
    doubt = CONDITIONAL if route.has or route.missing else None
    return Rule(start, pattern, target, status, status != 200, doubt=doubt, file="vercel.json")


def _vercel_pattern(path: str) -> re.Pattern[str]:
    r"""Compile a `source` to a regular expression, with a named group for each parameter.

    >>> _vercel_pattern(r"/v/:id(\d+)/:rest*").fullmatch("/v/7/a/b").groupdict()
    {'id': '7', 'rest': 'a/b'}
    """

    def translated(part: re.Match[str]) -> str:
        if text := part["escaped"] or part["plain"]:
            return re.escape(text)
        if brace := part["brace"]:
            return brace.replace("{", "(?:").replace("}", ")")
        name = part["name"] or f"group{part.start()}"
        prefix, value = re.escape(part["prefix"]), f"(?:{part['pattern'] or '[^/]+?'})"
        if part["repeat"] in ("*", "+"):
            value = f"{value}(?:{prefix}{value})*" if prefix else f"{part['pattern'] or '[^/]'}+"
        return f"(?:{prefix}(?P<{name}>{value})){'?' if part['repeat'] in ('?', '*') else ''}"

    # Vercel matches the root with "/:path*" too.
    return re.compile(_VERCEL_PARAMETER.sub(translated, path) + "(?:^/)?")


def _under_base(path: str, target: str, base: str) -> tuple[str, str]:
    """Decode a rule's path. Move it under the base if it was written for a site of its own."""
    path, folder = unquote(path), unquote(path_of(base))
    if not f"{path}/".startswith(folder):
        path = folder + path[1:]
        if target.startswith("/") and not target.startswith(("//", path_of(base))):
            target = path_of(base) + target[1:]
    return path, target


def _pattern(path: str, exact_slash: bool) -> re.Pattern[str]:
    """Compile a path of `_redirects` to a regular expression, with a group for each placeholder.

    >>> _pattern("/blog/:year/*", exact_slash=False).fullmatch("/blog/2024/a/b/").groupdict()
    {'year': '2024', 'splat': 'a/b/'}
    """
    written = re.escape(path if exact_slash else path.rstrip("/"))
    written = re.sub(r"(?<=/):([A-Za-z]\w*)", r"(?P<\1>[^/]+)", written)
    if not exact_slash:
        written = re.sub(r"/\\\*$", "(?:/(?P<splat>.*))?", written) + "/?"
    try:
        return re.compile(written.replace(r"\*", "(?P<splat>.*)"), re.DOTALL)
    except re.error:
        raise ValueError("has a * or a placeholder twice") from None
