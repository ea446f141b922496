import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scrapy.http import Headers

from tests.support import needs
from webweft.crawlers.parsing.html import links_in, read_html
from webweft.crawlers.parsing.urls import (
    WEB,
    Targets,
    identity,
    normalize,
    origin_of,
    resolve,
    target_of,
    to_request,
)
from webweft.pipelines.addresses import is_loopback


def same(one, other):
    return identity(normalize(one)) == identity(normalize(other))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("http://host:80/", "http://HOST"),
        ("https://host:443/a#part", "https://host/a"),
        ("http://host/%7Eme", "http://host/~me"),
        ("http://host/a/../b/./c", "http://host/b/c"),
        ("http://host/%c3%a9", "http://host/é"),
        ("http://host/p?b=2&a=1", "http://host/p?a=1&b=2"),
        ("http://host/p?utm_source=x&id=1&fbclid=y", "http://host/p?id=1"),
        ("http://host/p?PHPSESSID=1", "http://host/p"),
        ("http://host/p;jsessionid=AB12?a=1", "http://host/p?a=1"),
        ("http://user:secret@host/@me", "http://host/@me"),
        ("http://bücher.test/", "http://xn--bcher-kva.test/"),
    ],
)
def test_one_page(one, other):
    assert same(one, other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("/a%2Bb", "/a+b"),
        ("/a%2Fb", "/a/b"),
        ("/?t=2&t=1", "/?t=1&t=2"),
        ("/?t[]=2&t%5B%5D=1", "/?t%5B%5D=1&t[]=2"),
        ("/?q=a%26b", "/?q=a&b"),
        ("/p?flag", "/p?flag="),
        ("/a", "/a/"),
        ("/a", "/A"),
        ("/a//b", "/a/b"),
        ("/", "/index.html"),
        ("/?sid=1", "/?sid=2"),
        ("/?ref=main", "/?ref=dev"),
    ],
)
def test_two_pages(one, other):
    assert not same(f"http://host{one}", f"http://host{other}")


PIECES = (
    "/ / ? & = # % %2 %2e %2E %7e %37 %25 %2F . .. a B 7E é + ; ;jsessionid= utm_x %75tm_x @ \\"
)
hrefs = st.lists(st.sampled_from([*PIECES.split(), " "]), max_size=12).map("".join)


@given(hrefs)
@settings(max_examples=2000)
def test_identity_is_idempotent_and_stays_resolved(rest):
    once = identity(normalize(f"http://host/{rest}"))
    assert identity(once) == once
    assert normalize(once) == once


@given(hrefs, hrefs, st.sampled_from(["", "http:", "https:", "http://", "//", "x:"]))
@settings(max_examples=1000)
def test_shared_answers_equal_resolving_against_the_whole_base(base, href, scheme):
    base, href = to_request(normalize(f"http://host/{base}")), scheme + href
    page = links_in(read_html(f'<a href="{href}">'.encode(), base, Headers()), Headers())
    try:
        expected = resolve(base, href)
    except ValueError:
        assert list(page.request_urls.values()) == [""]
        return
    if not href.partition("#")[0].strip():
        assert page.links == []
    elif expected.startswith(WEB):
        assert page.request_urls == {identity(expected): to_request(expected)}


def test_the_web_cases_of_the_url_standard():
    cases = json.loads(needs.data("urls/urltestdata.json").read_text(encoding="utf-8"))
    wrong, tried = [], 0
    for case in filter(lambda case: isinstance(case, dict), cases):
        base, expected = case["base"] or "about:blank", case.get("href")
        if not (expected or case["input"].strip() + base).startswith(WEB) and not (
            case.get("failure") and base.startswith(WEB)
        ):
            continue
        tried += 1
        # A page cannot hold a lone surrogate: decoding has already replaced it.
        href = case["input"].encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        try:
            found = resolve(base, href)
        except ValueError:
            found = None
        if found != expected:
            wrong.append((href, found, expected))
        elif found:
            assert str(origin_of(found)) == f"{case['protocol']}//{case['host']}"
    assert tried > 400
    assert wrong == []


def test_a_query_is_written_in_the_encoding_of_its_page():
    assert (
        resolve("http://h/", "é?é=€中#é", "cp1252")
        == "http://h/%C3%A9?%E9=%80%26%2320013%3B#%C3%A9"
    )
    assert resolve("http://h/", "?é", "utf-16-le") == "http://h/?%C3%A9"


def test_loopback_names():
    assert all(map(is_loopback, ["localhost", "app.localhost", "127.9.9.9", "::1"]))
    assert not any(map(is_loopback, ["localhost.test", "mylocalhost", "10.0.0.1"]))


@given(hrefs, st.lists(st.sampled_from([*"a~-_./#", "../", "./", "..", "%7e", "b.c"]), max_size=7))
@settings(max_examples=500)
def test_a_plain_path_is_resolved_as_any_other(base, parts):
    base, href = to_request(normalize(f"http://host/{base}")), "".join(parts)
    if href.partition("#")[0]:
        assert Targets(base, base, "utf-8")[href] == target_of(base, href, "utf-8")
