"""Workers, the coordinator and Redis die, and no page is lost or doubled."""

import shutil
import signal
import time

from tests.cluster.conftest import tree
from tests.support.cli import wait_until
from tests.support.cluster import Worker
from tests.support.docs import examples_in
from tests.support.server import slow

SITE = tree(341, delay=0.04)
WHOLE = dict.fromkeys(SITE, "page")


def test_one_of_two_workers_is_killed(cli, redis, mapping):
    doomed, other = Worker(cli), Worker(cli)
    run = mapping(SITE)
    run.start(nodes=3)
    run.hold_after(100, requests=12)
    doomed.process.kill()
    assert run.finish().outcomes == WHOLE
    assert 2 in run.site.page_hits().values(), "the worker died with nothing in hand"
    assert redis.client.keys() == []
    assert "Left run 1" in other.stop()


def test_the_manuals_commands_with_the_only_worker_killed_and_started_again(cli, redis, mapping):
    run = mapping(SITE)
    del cli.env["REDIS_URL"]
    crawl, worker = (
        line.replace("example.com", f"{run.site.url} -a concurrency=4")
        .replace("redis://host:6379/0", redis.url)
        .split()[1:]
        for line in examples_in("docs/cluster.md")
        if line.startswith("webweft ")
    )
    first, run.coordinator, run.output = (
        cli.start(*worker),
        cli.start(*crawl),
        cli.folder / "pages.csv",
    )
    wait_until(lambda: redis.nodes() == 2)
    run.gate.set()
    run.hold_after(50, requests=8)
    first.kill()
    second = Worker(cli, *worker[1:]).wait_for("Joined")
    assert run.finish().outcomes == WHOLE
    assert "Left run 1" in second.stop()


def test_a_worker_that_is_stopped_hands_its_work_back(cli, redis, mapping):
    worker = Worker(cli)
    run = mapping(SITE)
    run.start(nodes=2, env={"WEBWEFT_LEASE": "1h"})  # So no lease runs out.
    run.hold_after(50, requests=8)
    worker.stop()
    assert run.finish().outcomes == WHOLE


def test_the_coordinator_is_killed_and_resumed(cli, redis, mapping):
    worker = Worker(cli)
    run = mapping(SITE)
    run.start(nodes=2)
    run.hold_after(150, requests=8)
    run.coordinator.kill()
    run.coordinator.wait()
    assert min(map(redis.client.ttl, redis.client.keys())) > 0
    run.gate.set()
    worker.wait_for("Left run 1")
    run.start(resume=True, env={"WEBWEFT_LEASE": "1h"})
    assert run.finish().outcomes == WHOLE
    assert cli.pages(run.site).keys() == WHOLE.keys()
    assert redis.client.keys() == []


def test_redis_restarts_after_15_seconds_and_then_loses_its_data(cli, redis, mapping):
    worker = Worker(cli)
    run = mapping(SITE)
    run.start(nodes=2)
    run.hold_after(60, requests=8)
    redis.kill()
    run.gate.set()
    time.sleep(15)
    redis.start()
    run.hold_after(150, requests=8)
    assert set(run.site.page_hits().values()) == {1}
    redis.kill()
    shutil.rmtree(redis.folder / "appendonlydir")
    redis.start()
    wait_until(lambda: redis.nodes() == 2)
    assert run.finish().outcomes == WHOLE
    assert redis.client.keys() == []
    worker.stop()


def test_redis_forgets_its_last_writes(redis, mapping):
    run = mapping(SITE)
    run.start()
    run.hold_after(30, requests=4)
    redis.kill()
    [log] = redis.folder.glob("appendonlydir/*.incr.aof")
    log.write_bytes(log.read_bytes()[: log.stat().st_size // 2])
    redis.start()
    assert run.finish().outcomes == WHOLE


def test_past_the_deadline_the_run_ends_and_can_be_resumed(cli, redis, mapping):
    cli.env["WEBWEFT_REDIS_WAIT"] = "2s"
    worker = Worker(cli)
    run = mapping(SITE)
    run.start(nodes=2)
    run.hold_after(50, requests=8)
    redis.kill()
    result = run.finish(expect=3)
    assert f"Redis at 127.0.0.1:{redis.port} has failed for 2 s" in result.err
    assert set(result.outcomes.values()) == {"page"}
    assert worker.process.wait(30) == 3
    assert cli.map(run.site, resume=True, concurrency=8, env={"REDIS_URL": ""}).outcomes == WHOLE


def test_ctrl_c_leaves_a_run_to_resume_and_no_keys(cli, redis, mapping):
    run = mapping(SITE)
    run.start()
    run.hold_after(20, requests=4)
    run.coordinator.send_signal(signal.SIGINT)
    assert "resume=true" in run.finish(expect=3).err
    assert redis.client.keys() == []


def test_ctrl_c_does_not_wait_for_a_redis_that_is_down(redis, mapping):
    run = mapping(SITE)
    run.start(rate=20, env={"WEBWEFT_REDIS_WAIT": "1h"})
    wait_until(lambda: len(run.site.page_hits()) > 5)
    redis.kill()
    assert "Trying for" in run.coordinator.stderr.readline()
    run.coordinator.send_signal(signal.SIGINT)
    assert "interrupted" in run.finish(expect=3).err


def test_a_slow_page_keeps_its_lease(cli, mapping):
    Worker(cli)
    run = mapping(tree(21) | {f"/{n}": slow(7) for n in range(5, 13)})  # Over two leases.
    run.start(nodes=2)
    assert len(run.finish().rows) == 21
    assert set(run.site.page_hits().values()) == {1}


POISON = """
import os, signal

class Poison:
    def process_response(self, request, response):
        if request.url.endswith("/3"):
            os.kill(os.getpid(), signal.SIGKILL)
        return response
"""


def test_a_page_that_kills_whoever_reads_it_is_given_up_alone(cli, mapping):
    (cli.folder / "poison.py").write_text(POISON)
    cli.env |= {"PYTHONPATH": str(cli.folder), "WEBWEFT_LEASE": "2s"}
    poisoned = "-s", 'DOWNLOADER_MIDDLEWARES={"poison.Poison": 700}'
    worker = Worker(cli, *poisoned)
    run = mapping(tree(13, delay=0.2))
    run.start(*poisoned, nodes=2)
    for _ in range(4):
        if run.coordinator.wait(120) != -signal.SIGKILL:
            break
        run.start(*poisoned, resume=True)
    result = run.finish()
    assert result.outcomes == dict.fromkeys(tree(13), "page") | {"/3": "unreachable"}
    assert "4 processes in a row died" in result.rows["/3"]["detail"]
    worker.stop()


def test_a_page_that_kills_the_only_coordinator_is_given_up_in_the_end(cli, mapping):
    (cli.folder / "poison.py").write_text(POISON)
    cli.env |= {"PYTHONPATH": str(cli.folder), "WEBWEFT_LEASE": "2s"}
    run = mapping(tree(4) | {"/robots.txt": slow(1)})  # The verdict comes before the question.
    run.gate.set()
    for status in [-signal.SIGKILL] * 4 + [0]:
        run.start("-s", 'DOWNLOADER_MIDDLEWARES={"poison.Poison": 700}', nodes=0, resume=True)
        assert run.coordinator.wait(120) == status
    assert run.finish().outcomes == dict.fromkeys(tree(4), "page") | {"/3": "unreachable"}
