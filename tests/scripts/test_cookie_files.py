"""Signing in with a file of cookies, as real programs save it."""

import json
import subprocess
from http.cookiejar import LWPCookieJar, MozillaCookieJar
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import pytest
from playwright.sync_api import sync_playwright

from tests.scripts.pages import WORDS, data, shell
from tests.scripts.test_logins import TOKEN, Club, is_kept
from tests.support import needs
from tests.support.server import Reply, links, status

ENV = {"WEBWEFT_COOKIES": "cookies.txt"}


def netscape(session):
    lines = [f"#HttpOnly_127.0.0.1 FALSE / FALSE 0 session {session}", ".a.test TRUE / FALSE 0 a b"]
    return "\ufeff# Netscape HTTP Cookie File\r\n" + "\r\n".join(lines).replace(" ", "\t")


def storage_state(session):
    cookie = {"name": "session", "value": session, "domain": "127.0.0.1", "expires": -1}
    return json.dumps({"cookies": [cookie | {"path": "/"}], "origins": []})


@pytest.mark.parametrize("form", [netscape, storage_state])
def test_cookies_from_a_file(cli, serve, form):
    club, other = Club(), serve({"/": "Elsewhere"})
    club.pages["/room0"] = lambda seen: (
        links(f"{other.url}/") if seen.headers["Cookie"] else status(403)
    )
    site = serve(club.pages)
    (cli.folder / "cookies.txt").write_text(form(club.admit()))
    env = {"WEBWEFT_COOKIES": "cookies.txt"}
    result = cli.map(site, "-s", f"WEBWEFT_PRIVATE_HOSTS={other.host}", env=env, external="true")
    assert {result.outcomes[path] for path in club.paths} == {"page"}
    assert other.seen
    assert not any(seen.headers["Cookie"] for seen in other.seen)
    assert not is_kept(cli, result, *club.sessions)
    (cli.folder / "cookies.txt").write_text("session=s3cret")
    result = cli.map(site, env=env, expect=2)
    assert result.is_one_line_error(2, "cookies.txt")
    assert "s3cret" not in result.err


def wget(url, file):
    options = ["--no-proxy", "-q", "-O-", "--keep-session-cookies", "--save-cookies", file]
    subprocess.run([needs.program("wget", "wget"), *options, url], check=True)


def curl(url, file):
    options = ["--noproxy", "*", "-s", "-c", file]
    subprocess.run([needs.program("curl", "curl"), *options, url], check=True)


def mozilla_jar(url, file, kind=MozillaCookieJar):
    jar = kind()
    build_opener(ProxyHandler({}), HTTPCookieProcessor(jar)).open(url).close()
    jar.save(file, ignore_discard=True)


def lwp_jar(url, file):
    mozilla_jar(url, file, LWPCookieJar)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize("save", [wget, curl, mozilla_jar, lwp_jar])
def test_a_file_that_a_real_program_saved(cli, serve, save, host):
    pairs = {"session=4nn", "7=x y", "empty=", 'quoted="a,b"'}
    cookies = [f"{pair}; Path=/; HttpOnly" for pair in pairs] + ["kept=1; Path=/; Max-Age=9999"]
    site = serve({"/": WORDS, "/enter": Reply(headers={"Set-Cookie": cookies})})
    url = f"http://{host}:{site.port}"
    save(f"{url}/enter", cli.folder / "cookies.txt")
    cli.map(site, domain=url, env=ENV)
    sent = next(seen.headers["Cookie"] for seen in site.seen if seen.path == "/")
    assert set(sent.split("; ")) == pairs | {"kept=1"}


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("# Netscape HTTP Cookie File", "has no cookie for http://127.0.0.1"),
        ("localhost FALSE / FALSE 0 session s3cret", "has no cookie for http://127.0.0.1"),
        ("127.0.0.1:1 FALSE / FALSE 0 session s3cret", "has no cookie for http://127.0.0.1"),
        ("127.0.0.1 FALSE / FALSE 1000 session s3cret", "have expired"),
        ("127.0.0.1 FALSE / TRUE 0 session s3cret", "https only"),
        ("127.0.0.1\tFALSE\t/\tFALSE\tnever\tsession\ts3cret", "line 1: it is not a cookie"),
        ('{"cookies": [], "origins": []}', "has no cookie for http://127.0.0.1"),
    ],
)
def test_a_file_with_no_usable_cookie_for_the_site(cli, serve, line, said):
    site = serve({"/": WORDS})
    (cli.folder / "cookies.txt").write_text(line)
    race = cli("crawl", "wikirace", "-a", f"start={site.url}/", "-a", "end=/a", env=ENV)
    for result in (cli.map(site, env=ENV, expect=2), race):
        assert result.is_one_line_error(2, "cookies.txt", said)
        assert "s3cret" not in result.err
    assert not site.seen


def test_playwrights_storage_state_with_a_token_in_indexeddb(cli, serve, browser):
    app = shell("""indexedDB.open('auth').onsuccess = ({target: {result: db}}) => {
        db.transaction('users').objectStore('users').get(1).onsuccess = ({target: {result}}) =>
            fetch('/api', {headers: {Authorization: result.token}}).then(r => r.json()).then(show);
    }""")
    save = """token => new Promise(done => {
        const opening = indexedDB.open('auth');
        opening.onsuccess = done;
        opening.onupgradeneeded = () => opening.result
            .createObjectStore('users', {keyPath: 'id'}).put({id: 1, token, since: new Date()});
    })"""
    room = data(WORDS + links("/room"))
    site = serve({"/": app, "/room": "<h1>The room</h1>", "/enter": "Welcome"})
    site.pages["/api"] = lambda seen: (
        room if seen.headers["Authorization"] == TOKEN else status(401)
    )
    file = cli.folder / "cookies.txt"
    with sync_playwright() as playwright:
        program = needs.program("chromium-headless-shell", "chromium-headless-shell")
        page = playwright.chromium.launch(executable_path=program).new_page()
        page.goto(f"{site.url}/enter")
        page.evaluate(save, TOKEN)
        state = page.context.storage_state(path=file, indexed_db=True)
    result = cli.map(site, env=ENV)
    assert result.outcomes == {"/": "page", "/room": "page"}
    assert not is_kept(cli, result, TOKEN)

    del state["origins"][0]["indexedDB"][0]["stores"]
    file.write_text(json.dumps(state))
    assert cli.map(site, env=ENV, expect=2).is_one_line_error(2, "WEBWEFT_COOKIES")
