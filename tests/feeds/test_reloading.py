"""Edits to the list and the subscribers, while the poller runs."""

import signal
import time

import pytest

from tests.support.cli import wait_until
from tests.support.feeds import Follower, item, rss
from webweft.crawlers.feeds import files
from webweft.pipelines.errors import BadInput


def test_a_running_poller_takes_up_edits_and_outlives_broken_ones(cli, serve, hook):
    def growing(request):
        return rss(*(item(f"{request.path[1:]}{n}") for n in range(request.nth + 1)))

    first, second = serve({"/a": growing}), serve({"/b": growing})
    subs, people, log = (cli.folder / name for name in ("subs.opml", "people.csv", "log"))

    def opml(url, folder):
        outline = f'<outline text="{folder}"><outline xmlUrl="{url}"/></outline>'
        return f"<opml><body>{outline}</body></opml>"

    subs.write_text(opml(f"{first.url}/a", "work"))
    people.write_text(f"id,labels,send_to\nann,work,{hook.address('ann')}\n")
    command = Follower(cli).command(
        "--logfile", log, feeds=subs, subscribers=people, send=True, max_interval="0.3s"
    )
    process = cli.start(*command)
    wait_until(lambda: hook.to("ann"))
    assert cli("send", people).is_one_line_error(3, "another process is sending")

    subs.write_text(opml(f"{second.url}/b", "play")[:-20])
    people.write_text("id,query\nann,(\n")
    wait_until(lambda: log.read_text().count("is still used") == 2)
    sent = len(hook.to("ann"))
    wait_until(lambda: len(hook.to("ann")) > sent)

    people.write_text(f"id,labels,send_to\nbob,play,{hook.address('bob')}\n")
    subs.write_text(opml(f"{second.url}/b", "play"))
    wait_until(lambda: len(hook.to("bob")) > 1)
    polls = len(first.seen)
    wait_until(lambda: len(hook.to("bob")) > 2)
    process.send_signal(signal.SIGTERM)
    result = cli.finish(process)
    assert (result.status, len(first.seen)) == (0, polls)
    assert hook.titles("bob")[:2] == ["b1", "b2"]
    assert {title[0] for title in hook.titles("ann")} == {"a"}
    assert [row["url"] for row in cli.export("feeds")] == [f"{second.url}/b"]
    assert log.read_text().count("is still used") == 2


@pytest.fixture
def clock(monkeypatch):
    now = [time.monotonic()]
    monkeypatch.setattr(files.time, "monotonic", lambda: now[0])
    return now


def test_a_file_is_read_only_once_it_is_still_and_whole(tmp_path, clock, caplog):
    path = tmp_path / "list.txt"

    def read():
        if not (lines := path.read_text().split()):
            raise BadInput("it is empty")
        return lines

    def after(seconds):
        assert watched.edited() is None
        clock[0] += seconds
        return watched.edited()

    path.write_text("one\nthree\n")
    watched = files.WatchedFile(str(path), read)
    assert after(10) is None
    for broken, cause in ("one\nthr", "end it with a line break"), ("", "empty"), (None, "is gone"):
        path.unlink() if broken is None else path.write_text(broken)
        assert after(10) is None
        assert cause in caplog.messages[-1]
    path.write_text("one\nthree\nfo")
    assert after(2) is None
    path.write_text("one\nthree\nfour")
    assert after(5) == ["one", "three", "four"]
    path.write_text("one\n")
    assert (after(1.5), after(10), len(caplog.messages)) == (["one"], None, 3)
