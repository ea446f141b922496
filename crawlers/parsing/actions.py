"""Links that do something when they are followed: sign out, delete, vote, subscribe, fill a cart.

The same words name articles too, so a word counts only together with where it stands.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import parse_qsl, unquote

from webweft.crawlers.parsing.urls import path_of
from webweft.pipelines.content import ACTION

SIGNS_OUT = "it would sign out"
FILLS_CART = "it would change a cart or list"
CHANGES = "it would change something"
SHORT_LABEL = 12  # A longer text is an article's title.

# Names are compared without their separators, so "log_out" and "Log out" are both "logout".
_SIGN_OUT = (
    r"(?:special)?(?:user|customer|account|do)?(?:log|sign)(?:me)?(?:out|off)|endsession|abmelden"
    r"|ausloggen|(?:se)?d[eé]conne(?:xion|cter)|cerrarsesi[oó]n|uitloggen|afmelden|loggaut"
    r"|wyloguj(?:się)?|выйти|выход|ログアウト|로그아웃|退出登录|登出"
)
_CART = r"(?:my)?(?:cart|basket|bag|wishlist|compare|favou?rites?|watchlist|warenkorb|panier)"
_CART_VERB = r"(?:add|remove|delete|empty|clear|move|update|change|inden|ajouterau)"
_VERB = (
    r"(?:delete|del|remove|destroy|trash|purge|rollback|revoke|cancel|approve|reject|deactivate"
    r"|(?:up|down|un)?vote(?:up|down)?|(?:un|dis)?like|(?:un)?(?:subscribe|follow|favou?rite)"
    r"|unwatch|(?:un)?flag|mark(?:all)?(?:as)?(?:un)?(?:read|patrolled))"
)
_OBJECT = r"(?:all|(?:my)?account|user|item|product|post|comment|topic|thread|entry|page|file)"
_FORUM_BUTTON = r"(?:un)?lock(?:topic|thread)|mark(?:all)?(?:forums?|topics?)(?:as)?read"

_is_sign_out = re.compile(_SIGN_OUT).fullmatch
_has_sign_out = re.compile(_SIGN_OUT).search
_is_cart = re.compile(f"(?:product)?{_CART}").fullmatch
_has_verb = re.compile(
    r"(?:delete|destroy|remove)(?!d$|r$)\w{1,12}|\w{1,12}(?:delete|destroy)"
).fullmatch
_is_cart_verb = re.compile(_CART_VERB).fullmatch
_is_action = re.compile(f"{_SIGN_OUT}|{_CART_VERB}(?:to|from){_CART}|{_FORUM_BUTTON}").fullmatch
_is_forum_button = re.compile(_FORUM_BUTTON).fullmatch
_is_object = re.compile(_OBJECT).fullmatch
_is_verb = re.compile(f"{_VERB}{_OBJECT}?").fullmatch
_fills_cart = re.compile(
    f"{_CART_VERB}{_OBJECT}?(?:to|from)?{_CART}|{_CART}{_CART_VERB}{_OBJECT}?|buynow"
).fullmatch
_needs_no_object = re.compile(
    r"unsubscribe|(?:delete|deactivate)(?:my)?account|deleteall"
).fullmatch
_names_action = re.compile(r"act(?:ion)?|do|op|cmd|command|task|mode|method|func|a|route").fullmatch
_names_subject = re.compile(r"id|title|name|tags?|s|search|query|topic|slug|word|term").fullmatch
# A token against forged requests is put only on a link that changes something.
_is_token = re.compile(
    r"(?:wp)?nonce|sectok|sesskey|formkey|[cx]srf(?:token)?|authenticitytoken"
).fullmatch
_is_manual = re.compile(
    r"docs?|documentation|manual|reference|ref|help|kb|guides?|wiki|cli|commands?|methods?"
).fullmatch
_is_section = re.compile(
    r"blog|news|articles?|tags?|categor(?:y|ies)|support|faqs?|tutorials?|howto|learn|glossary"
    r"|examples?"
).fullmatch
_is_account = re.compile(
    r"(?:my)?accounts?|users?|u|members?|customer|profile|auth|oauth2?|sso|saml|sessions?"
    r"|admin|login|identity|settings|newsletter|index"
).fullmatch
_is_one_name = re.compile(r"\w+").fullmatch  # Not a title, nor a file such as delete.png.
_is_id = re.compile(r"\d+|[0-9a-f-]{16,}").fullmatch
# Merely opening WordPress's screens locks posts and makes drafts. Its public pages use the rest.
_is_back_office = re.compile(
    r"(?<!/tag)(?<!/tags)(?<!/category)/wp-admin/(?:network/)?(?:(?!admin-ajax|load-)[\w-]+\.php)?$"
).search
_OF_A_FORUM = ("topic", "topics", "forum", "forums")
_DATE = re.compile(r"/(?:19|20)\d\d(?:/\d\d?){1,2}/|(?<=vote)/(?:19|20)\d\d/?$")
_SCRIPT = re.compile(r"\.(?:php|aspx?|ashx|jsp|do|action|cgi|cfm|pl)$")
_SEPARATORS = re.compile(r"[\W_]+")


@dataclass(frozen=True)
class _Link:
    path: str
    segments: list[str]
    query: str
    text: str
    nofollow: bool
    signed_in: bool

    @property
    def label(self) -> str:
        return _bare(self.text)

    @property
    def is_static(self) -> bool:
        """Whether it is spelled as a generated manual's pages are."""
        return self.path.endswith(("/", ".html", ".htm"))


def action_of(url: str, text: str = "", rel: str = "", signed_in: bool = False) -> str | None:
    """What following a link would do, or None if it only reads.

    >>> action_of("http://a.test/logout"), action_of("http://a.test/docs/logout", "Log out")
    ('it would sign out', None)
    >>> action_of("http://a.test/posts/7/delete"), action_of("http://a.test/sql/delete", "DELETE")
    ('it would change something', None)
    """
    if rel == ACTION:
        return CHANGES
    path, _, query = path_of(url).partition("?")
    path, label = unquote(path).lower(), _bare(text[:40])
    if signed_in and "/wp-admin/" in path and _is_back_office(path):
        return CHANGES
    if not query and not any(map(_may_act, path.split("/"))) and not _is_action(label):
        return None
    # What is filed under a date is an article.
    segments = [_SCRIPT.sub("", name) for name in _DATE.sub("/news/", path).split("/") if name]
    link = _Link(path, segments, query, text[:40], "nofollow" in rel, signed_in)
    by_path = (_by_segment(link, place) for place in range(len(segments)))
    return _by_query(link) or next(filter(None, by_path), None) or _by_label(link)


def is_sign_out(url: str, text: str) -> bool:
    return action_of(url, text, signed_in=True) == SIGNS_OUT


@lru_cache(maxsize=1024)
def _may_act(segment: str) -> bool:
    name = _bare(_SCRIPT.sub("", segment))
    return any(test(name) for test in (_is_sign_out, _is_verb, _has_verb, _fills_cart, _is_cart))


def _by_query(link: _Link) -> str | None:
    script = _bare("".join(link.segments[-1:]))
    effect = None
    for written, value in parse_qsl(link.query.replace(";", "&"), keep_blank_values=True):
        name, parts = _bare(written), [_bare(part) for part in re.split(r"[/.]", value)]
        words = [name]
        if _names_action(name):
            words += [*parts, "".join(parts[-2:])]  # As in checkout/cart/add.
        signs_out = _is_sign_out(parts[-1]) and (not _names_subject(name) or ":" in value)
        if signs_out or any(map(_is_sign_out, words)):
            return SIGNS_OUT
        values = [] if _names_subject(name) else parts[-1:]
        if any(map(_fills_cart, [*words, *values, *(script + word for word in words)])):
            return FILLS_CART
        watches = "watch" in words[1:] or (name in ("watch", "mark") and value in _OF_A_FORUM)
        is_verb = _is_verb(name) and name != "flag"  # That one is a common name for a switch.
        names_verb = any(_is_verb(word) or _has_verb(word) for word in words[1:])
        locks = name == "do" and value == "edit"  # DokuWiki keeps others out of the page.
        if is_verb or names_verb or watches or locks or _is_token(name):
            effect = CHANGES  # A later parameter may say what.
    return effect


def _by_segment(link: _Link, place: int) -> str | None:
    *before, name = map(_bare, link.segments[: place + 1])
    if _is_sign_out(name):
        return SIGNS_OUT if _signs_out(link, place) else None
    fills_cart = _fills_cart(name) or (_is_cart_verb(name) and any(map(_is_cart, before[-2:])))
    after = link.segments[place + 1 :]
    has_id = any(map(_is_id, [*link.segments[max(place - 1, 0) : place], *after])) or (
        link.signed_in and not after and _names_a_record(link.segments[:place])
    )
    is_verb = _is_verb(name) or (
        _has_verb(name) and _is_one_name(link.segments[place]) and (has_id or link.query)
    )
    if not fills_cart and not is_verb:
        return None
    effect = FILLS_CART if fills_cart else CHANGES
    if link.nofollow or (has_id and not (before[:1] == ["docs"] and place == 2)):  # Or a version.
        return effect
    # A button's text begins with a capital. That of a command or a method is in one case.
    is_button = _is_verb(link.label) and link.text.istitle() and place + len(after) >= 1
    if any(map(_is_manual, before)) or link.path.endswith(".html"):
        return None
    if any(map(_is_section, before)):
        return effect if is_button and place >= 2 else None
    if fills_cart:  # /features/add-to-cart has nothing to add.
        return effect if link.query or after or place != 1 or _is_cart(before[0]) else None
    if len(after) > 1:
        return None
    if link.is_static:
        is_button = is_button and link.signed_in and place >= 2
    is_own = bool(before) and all(map(_is_account, before))
    has_object = not after and (link.query or is_own)
    is_pressed = is_button and (link.signed_in or after or place >= 2)
    return effect if has_object or is_pressed or _needs_no_object(name) else None


def _names_a_record(segments: list[str]) -> bool:
    """As /topic/hats-7 and /7/post do."""
    first, last = ["", "", *segments][-2:]
    return bool(
        (_is_id(first) and _is_object(last))
        or (_is_object(first) and _is_id(last.rpartition("-")[2]))
    )


def _signs_out(link: _Link, place: int) -> bool:
    *before, name = map(_bare, link.segments[: place + 1])
    if name.startswith("special") or link.nofollow:
        return True
    if any(map(_is_manual, before)) or not all(map(_is_id, link.segments[place + 1 :])):
        return False
    says_so = bool(_has_sign_out(link.label))
    if any(map(_is_section, before)):
        return link.signed_in and bool(_is_sign_out(link.label))
    if link.query or not before or (link.signed_in and len(link.label) <= SHORT_LABEL):
        return True
    if all(len(folder) == 2 or _is_account(folder) for folder in before):
        return says_so or link.signed_in or not link.label
    return bool(_is_sign_out(link.label)) and not link.is_static


def _by_label(link: _Link) -> str | None:
    if _fills_cart(link.label) and (link.query or any(map(_is_id, link.segments[-2:-1]))):
        return FILLS_CART
    if link.query and link.nofollow and _is_verb(link.label):
        return CHANGES
    if link.signed_in and _is_forum_button(link.label):
        return None if any(map(_is_manual, link.segments)) else CHANGES
    if not _is_sign_out(link.label):
        return None
    folders = list(map(_bare, link.segments[:-1]))
    is_read = any(map(_is_manual, folders)) or any(map(_is_section, folders))
    is_its_title = link.label in _bare(link.path + link.query) and not link.signed_in
    return SIGNS_OUT if link.nofollow or not (is_read or is_its_title) else None


def _bare(name: str) -> str:
    return _SEPARATORS.sub("", name.lower())
