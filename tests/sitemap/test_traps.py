"""Endless sites end, and long ones are mapped whole."""

import hashlib
from datetime import date, datetime, timedelta
from urllib.parse import quote

import pytest

from tests.support.server import links, redirect, status

MONTHS = "Jänner Feber März April Mai Juni Juli August September Oktober November Dezember"


def number(request):
    return int(request.path.replace("=", "/").rpartition("/")[2])


def month_calendar(request):
    year, month = map(int, request.path.rpartition("=")[2].split("-"))
    around = [divmod(year * 12 + month - 1 + step, 12) for step in (-1, 1)]
    return links(
        *(f"/cal?m={y}-{m + 1:02}" for y, m in around), title=f"{MONTHS.split()[month - 1]} {year}"
    )


def day_calendar(request):
    try:
        day = date(*map(int, request.path.split("/")[2:]))
    except ValueError:
        return status(404)
    return links(f"/day/{day + timedelta(1):%Y/%m/%d}", title=f"No events on {day:%A %d %B %Y}")


def timeline(request):
    day = date.fromisoformat(request.path.rpartition("=")[2])
    periods = [day - timedelta(31), *[day + timedelta(31)][: day.year < 2026]]
    return links(*(f"/log?from={start}" for start in periods))


def overflowing_calendar(request):
    return status(500) if number(request) > 96_000 else links(f"/month/{number(request) + 1}")


def slashed_calendar(request):
    if not request.path.endswith("/"):
        return redirect(f"{request.path}/", 301)
    year, month = map(int, request.path.split("/")[2:4])
    return links(f"/cal/{year + month // 12}/{month % 12 + 1}")


def token(seed):
    return hashlib.md5(seed.encode()).hexdigest()


def word(seed):
    return "".join(chr(ord("k") + int(digit, 16)) for digit in token(seed)[:6])


TRAPS = {
    "loop": ("/loop/", lambda request: links("loop/")),
    "loop that shows its path": ("/loop/", lambda request: links("loop/", title=request.path)),
    "catch-all with relative links": ("/a/", lambda request: links(*(f"{c}/" for c in "abcdefgh"))),
    "months": ("/cal?m=2026-01", month_calendar),
    "days": ("/day/2026/01/01", day_calendar),
    "timeline that ends today": ("/log?from=2026-01-01", timeline),
    "counter": ("/n/1", lambda request: links(f"/n/{number(request) + 1}")),
    "counter, going down": ("/n?w=0", lambda request: links(f"/n?w={number(request) - 1}")),
    "counter that overflows": ("/month/1", overflowing_calendar),
    "tree": ("/n/1", lambda request: links(*(f"/n/{2 * number(request) + k}" for k in (0, 1)))),
    "tokens": ("/t?k=0a0a0a0a", lambda request: links(f"/t?k={token(request.path)}")),
    "words": ("/w/start", lambda request: links(f"/w/{word(request.path)}").replace(">/w/", " x=")),
    "catch-all that shows its path": (
        "/a/",
        lambda request: links("about/", "news/", "shop/", request.path, title=request.path),
    ),
    "months behind a redirect": ("/cal/2026/6", slashed_calendar),
    "logins that return to logins": (
        "/login?next=/",
        lambda request: links(*(f"/{to}?next={quote(request.path)}" for to in ("login", "join"))),
    ),
    "a new session in each link": (
        "/a?sid=0a0a0a0a",
        lambda request: links(*(f"/{to}?sid={token(request.path)}" for to in "abcde")),
    ),
    "growing query": ("/s?a=1", lambda request: links(f"{request.path}&a=1")),
}


@pytest.mark.parametrize("name", TRAPS)
def test_a_trap_is_cut_and_reported(cli, serve, name):
    entrance, trap = TRAPS[name]
    site = serve({"/": links(entrance, "/about"), "/about": "<p>", "/robots.txt": "", "*": trap})
    result = cli.map(site, max_pages=1000)
    assert result.outcomes["/about"] == "page"
    assert result.outcomes[entrance] != "skipped"
    skipped = [row["detail"] for row in result.rows.values() if row["outcome"] == "skipped"]
    assert skipped
    assert all(detail.startswith("trap") for detail in skipped)
    assert "trap" in result.err
    assert len(site.seen) < (900 if "session" in name else 300)  # That one is five traps.


def test_five_thousand_honest_numbered_pages_beside_a_calendar(cli, serve):
    def numbered(request):
        if request.path.startswith("/cal"):
            return month_calendar(request)
        n = number(request)
        return (
            links(*[f"/page/{n + 1}"][: n < 5000], title=f"Page {n}") if n <= 5000 else status(404)
        )

    site = serve({"/": links("/page/1", "/cal?m=2026-01"), "/robots.txt": "", "*": numbered})
    outcomes = cli.map(site).outcomes
    assert [outcomes.get(f"/page/{n}") for n in range(1, 5001)] == ["page"] * 5000
    assert len(outcomes) < 5100


def soft_end(request):
    n = number(request)
    return links(f"/p/{max(n - 1, 1)}", *[f"/p/{n + 1}"][: n < 300])


def clamped(request):
    n = min(number(request), 300)
    return links(*(f"/p/{k}" for k in range(max(1, n - 2), min(300, n + 2) + 1)))


def stories_then_empty_pages(request):
    n = number(request)
    story = " ".join(word(f"{n} {k}") for k in range(20)) if n <= 300 else ""
    return f"{links(f'/p/{n + 1}')}<p>{story}"


@pytest.mark.parametrize("honest", [soft_end, clamped, stories_then_empty_pages])
def test_a_list_that_answers_for_any_number_keeps_its_real_pages(cli, serve, honest):
    outcomes = cli.map(serve({"/": links("/p/1"), "/robots.txt": "", "*": honest})).outcomes
    assert [outcomes.get(f"/p/{n}") for n in range(1, 301)] == ["page"] * 300
    assert len(outcomes) < 400


def test_a_list_with_no_words_keeps_what_it_lists(cli, serve):
    def gallery(request):
        n = number(request)
        photos = [f"/photo/{2 * n + k}" for k in (0, 1) if n <= 200]
        return "<img>" if "photo" in request.path else links(f"/p/{n + 1}", *photos)

    outcomes = cli.map(serve({"/": links("/p/1"), "/robots.txt": "", "*": gallery})).outcomes
    assert sum(path.startswith("/photo") for path in outcomes) == 400
    assert len(outcomes) < 700


def test_folders_that_are_alike_but_end(cli, serve):
    def folder(request):
        depth = request.path.count("/")
        return status(404) if depth > 4 else links(*["a/", "b/"][: 2 * (depth < 4)])

    jobs = "/jobs/all/all/all/all"
    site = serve({"/": links("a/", "b/", jobs), jobs: "", "*": folder})
    assert list(cli.map(site).outcomes.values()) == ["page"] * 16


def test_a_probe_keeps_to_exclude(cli, serve):
    site = serve({"/": links("/cal?m=2026-01"), "/robots.txt": "", "*": month_calendar})
    cli.map(site, exclude="m=2[1-9]", max_pages=70)
    assert not any("m=24" in path for path in site.hits)


def test_a_daily_archive_is_no_calendar(cli, serve):
    days = [f"/day/{date(2020, 1, 1) + timedelta(n):%Y/%m/%d}" for n in range(400)]
    site = serve({"/": links(days[0])} | dict.fromkeys(days[:-1], day_calendar) | {days[-1]: "<p>"})
    assert cli.map(site).outcomes == dict.fromkeys(["/", *days], "page")


@pytest.mark.parametrize("form", ["/day/%Y/%m/%d", "/comic?on=%d.%m.%Y"])
def test_an_archive_that_leads_up_to_today_is_no_timeline(cli, serve, form):
    def archive(request):
        if not request.path.startswith(form[:4]):
            return status(404)
        day = datetime.strptime(f"{request.path} Z", f"{form} %z").date()
        return links(*[f"{day + timedelta(1):{form}}"][: day < date(2020, 7, 1)], title=f"{day}")

    days = [f"{date(2020, 7, 1) - timedelta(n):{form}}" for n in range(150)]
    site = serve({"/": links(days[-1]), "*": archive})
    assert cli.map(site).outcomes == dict.fromkeys(["/", *days], "page")


def test_copies_of_a_manual_are_no_trap(cli, serve):
    index = links("guide/", "/v1/", "/v1/latest/")
    site = serve({"/": links("/v1/"), "/v1/": index, "/v1/latest/": index, "/v1/latest/guide/": ""})
    assert cli.map(site).outcomes["/v1/latest/guide/"] == "page"


def test_cutting_can_be_turned_off(cli, serve):
    site = serve({"*": links("loop/")})
    assert cli.map(site, cut_traps="false", max_pages=20).outcomes["/" + "loop/" * 19] == "page"


def prose(seed):
    return "<p>" + " ".join(word(f"{seed} {k}") for k in range(60))


GENERATORS = {
    "a chain": ("/n/1", lambda r: links(f"/n/{number(r) + 1}") + prose(r.path)),
    "a calendar": ("/cal?m=2026-01", lambda r: month_calendar(r) + prose(r.path)),
    "a maze": (
        "/maze/in",
        lambda r: (
            links(*(f"/maze/{word(r.path + k)}/{word(k + r.path)}" for k in "abcd")) + prose(r.path)
        ),
    ),
    "a maze at the root": (
        "/in",
        lambda r: links("/", *(f"/{word(r.path + k)}" for k in "abc")) + prose(r.path),
    ),
}


@pytest.mark.parametrize("name", GENERATORS)
def test_a_generator_of_ever_new_text_is_a_trap(cli, serve, name):
    entrance, generator = GENERATORS[name]
    real = [f"/real/{n}" for n in range(150)]
    site = serve(
        {path: links(*real[max(0, n - 9) : n + 2]) + prose(n) for n, path in enumerate(real)}
    )
    site.pages |= {"/": links(entrance, real[0]), "/robots.txt": "", "*": generator}
    result = cli.map(site, max_pages=3000)
    assert [result.outcomes.get(path) for path in real] == ["page"] * 150
    assert len(site.seen) < 1500
    assert "1 trap" in result.err
    assert "partial" not in result.err
