import json
import re
import subprocess
from urllib.error import HTTPError
from urllib.parse import parse_qsl, urlencode, urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from tests.polling.histories import MONDAY, daily_at, mixed, write_history
from tests.support.cli import PROJECT, SCRIPTS, Cli
from tests.support.server import Reply, drop, redirect, status
from webweft.analysis.polling.policy import DAY
from webweft.analysis.polling.scoring import latest
from webweft.crawlers.feeds.codejam import Task, jam_time
from webweft.pipelines.inputs.history import parse_moment
from webweft.pipelines.inputs.source import Source

HISTORY = mixed() | {"hourly": daily_at(*range(24))}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    cli = Cli(tmp_path_factory.mktemp("api"))
    write_history(cli.folder / "h.csv", HISTORY)
    server = cli.start("codejam", "serve", "--port", 0, "h.csv")
    yield re.search(r"http://127.0.0.1:\d+", server.stderr.readline())[0]
    server.terminate()
    assert cli.finish(server).status == 0


def ask(url, form=None, **headers):
    request = Request(url, form and urlencode(form, doseq=True).encode(), headers)
    try:
        with build_opener(ProxyHandler({})).open(request) as reply:
            return json.load(reply)
    except HTTPError as error:
        with error:
            return error.code


def score(api, feed, times):
    return ask(f"{api}/score", {"feed_id": feed, "poll_times[]": times})


def asked(seen):
    query = dict(parse_qsl(urlsplit(seen.path).query))
    return query["feed_id"], query["poll_time"]


def answer(seen):
    feed, time = asked(seen)
    if feed not in HISTORY:
        return status(404)
    times = latest(HISTORY[feed], parse_moment(time), 10)
    return Reply(json.dumps({"article_times": list(map(jam_time, times))}))


def play(cli, url, *words, feeds=HISTORY):
    return cli("codejam", "poll", *words, stdin="\n".join([f"{url}/poll", "2024-03-04", *feeds]))


def rows_of(text, separator=","):
    return {row[0]: row[1:] for row in (line.split(separator) for line in text.splitlines())}


def test_a_poll_shows_the_ten_latest_up_to_then(api):
    assert ask(f"{api}/poll?feed_id=hourly&poll_time=2024-03-04T12:00:00Z") == {
        "feed_id": "hourly",
        "poll_time": "2024-03-04T12:00:00.000Z",
        "article_times": [f"2024-03-04T{hour:02}:00:00.000Z" for hour in range(12, 2, -1)],
    }


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (["23:59:59"], ["-1343.00", "10.00", "-1400.00", "47.00"]),
        (
            [f"{h:02}:00:59" for h in (0, 4, 8, 12, 16, 23, 20)],
            ["159.56", "118.56", "0.00", "41.00"],
        ),
    ],
)
def test_the_contests_examples(api, times, expected):
    times = [f"2024-03-04T{time}.000Z" for time in times]
    names = "total_score", "freshness_score", "missed_article_penalty", "efficiency_bonus"
    parts = dict(zip(names, expected, strict=True))
    assert score(api, "hourly", times) == {"feed_id": "hourly", "poll_times": times, **parts}


def test_a_bad_request_is_refused(api):
    assert ask(f"{api}/poll?feed_id=nobody&poll_time=2024-03-04") == 404
    assert ask(f"{api}/poll?feed_id=slow") == ask(f"{api}/poll?feed_id=slow&poll_time=1e30") == 400
    assert score(api, "slow", []) == score(api, "slow", ["2024-03-04", "2024-03-05"]) == 400
    assert ask(f"{api}/poll?feed_id=slow&poll_time=2024-03-04", Host="example.test") == 403


def test_a_day_played_through_the_wrapper_beats_hourly_polls(cli, api):
    write_history(cli.folder / "h.csv", HISTORY)
    done = subprocess.run(
        [PROJECT / "examples/codejam/codejam", "--separator", " "],
        input="\r\n".join([f"\ufeff{api}/poll", "2024-03-04", *HISTORY, ""]),
        env=cli.env | {"CODEJAM_HISTORY": "h.csv", "PATH": f"{SCRIPTS}:{cli.env['PATH']}"},
        cwd=cli.folder,
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    rows = rows_of(done.stdout, " ")
    hourly = [jam_time(time - 1) for time in daily_at(*range(1, 25), days=(0, 1))]
    assert list(rows) == list(HISTORY)
    assert rows["digest"] == ["2024-03-04T06:30:00.000Z", "2024-03-04T23:59:59.000Z"]
    for feed, times in rows.items():
        ours, theirs = (float(score(api, feed, polls)["total_score"]) for polls in (times, hourly))
        assert ours > theirs


def test_every_poll_is_printed_in_order_and_the_day_is_not_peeked_at(cli, serve):
    site = serve({"*": answer})
    write_history(cli.folder / "whole.csv", HISTORY)
    write_history(cli.folder / "past.csv", {f: t[t < MONDAY] for f, t in HISTORY.items()})
    result = play(cli, site.url, "--history", "whole.csv")
    made = list(map(asked, site.seen))
    assert rows_of(result.out) == {feed: [t for f, t in made if f == feed] for feed in HISTORY}
    assert len(set(made)) == len(made)
    times = [parse_moment(time) for _, time in made]
    assert times == sorted(times)
    assert MONDAY <= times[0] < times[-1] == MONDAY + DAY - 1
    assert play(cli, site.url, "--history", "past.csv").out == result.out


def test_a_passing_fault_is_tried_again_and_an_unknown_feed_stops_no_other(cli, serve):
    site = serve(
        {"*": lambda seen: {2: drop(), 5: status(503)}.get(len(site.seen)) or answer(seen)}
    )
    result = play(cli, site.url, feeds=["nobody", "steady"])
    rows = rows_of(result.out)
    assert (result.status, len(rows["nobody"])) == (3, 1)
    assert "gave up on feed nobody" in result.err
    assert rows["steady"] == sorted({time for f, time in map(asked, site.seen) if f == "steady"})
    assert rows["steady"][-1] == "2024-03-04T23:59:59.000Z"


@pytest.mark.parametrize(
    ("fault", "cause"), [(Reply("<p>"), "not JSON"), (redirect("/elsewhere"), "answered 302")]
)
def test_when_the_api_breaks_the_polls_made_are_still_printed(cli, serve, fault, cause):
    site = serve({"*": lambda seen: fault if len(site.seen) > 2 else answer(seen)})
    result = play(cli, site.url, feeds=["office"])
    assert result.is_one_line_error(3, cause)
    assert rows_of(result.out) == {"office": [asked(seen)[1] for seen in site.seen]}


@pytest.mark.parametrize(
    ("words", "stdin", "cause"),
    [
        (["poll"], "", "needs the API's URL"),
        (["poll"], "file:///x\n2024-03-04\na", "line 1: the feed API's URL"),
        (["poll"], "http://127.0.0.1:1/\nsoon\na", "line 2: 'soon' is not a time"),
        (["serve"], "", "needs a FILE"),
    ],
)
def test_a_mistake_is_one_line(cli, words, stdin, cause):
    assert cli("codejam", *words, stdin=stdin).is_one_line_error(2, cause)


def test_a_port_in_use_is_named(cli, api):
    write_history(cli.folder / "h.csv", {"a": [MONDAY]})
    result = cli("codejam", "serve", "h.csv", "--port", urlsplit(api).port)
    assert result.is_one_line_error(3, "cannot listen")


@pytest.mark.parametrize(
    "text",
    [
        "http://127.0.0.1/poll;\r\n6/13/2023;\r\n;\r\ns1;\r\n\x1a",
        '```\n"http://127.0.0.1/poll"\n45090\n# Feeds\n"s1\u200b"\n```\n',
    ],
)
def test_a_task_as_people_save_it(tmp_path, text):
    (tmp_path / "task").write_bytes(text.encode())
    clean = Task("http://127.0.0.1/poll", parse_moment("2023-06-13"), ["s1"])
    assert Task.read(Source(tmp_path / "task")) == clean
