"""Crawls a site through its proxy, with webweft's command line or with wget2, or checks a build."""

import asyncio
import os
import signal
import subprocess
from pathlib import Path

from benchmarks.corpus.proxy import recording_proxy
from benchmarks.corpus.site import Unavailable
from tests.support.cli import read_csv


def with_webweft(site, folder, limit, jitter_ms):
    """Return the requests that the server saw, and the rows of the pages and of the problems."""
    env = _environment()
    if site.cookie:
        env["WEBWEFT_COOKIES"] = _write_cookies(site, folder)
    domain = f"domain={site.origin}{site.start}"
    command = ["webweft", "crawl", "sitemap", "-a", domain, "-a", "render=never"]
    log, status = asyncio.run(_crawl(site, "webweft", command, folder, env, limit, jitter_ms))
    if status and len(log) < limit:
        said = (folder / "webweft.log").read_text()
        raise Unavailable(f"webweft ended with {status} after {len(log)} requests:\n{said[-1500:]}")
    return log, _export("pages", folder), _export("problems", folder)


def with_check(site, folder):
    """Return the rows of the problems that `webweft check` finds in a static site's build."""
    done = _webweft(folder, "check", site.output)
    (folder / "webweft.log").write_text(done.stdout + done.stderr)
    if done.returncode not in (0, 1):
        raise Unavailable(f"webweft check ended with {done.returncode}:\n{done.stderr[-1500:]}")
    return _export("problems", folder)


def with_wget2(site, folder, limit, jitter_ms):
    """Return the requests that the server saw."""
    command = ["wget2", "--no-config", "-r", "-l", "0", "--delete-after", "--no-directories"]
    command.append("--robots=off")  # Otherwise it stops at a start page that says `nofollow`.
    if site.cookie:
        command += ["--load-cookies", _write_cookies(site, folder)]
    command += ["-P", "downloads", site.origin + site.start]
    log, _ = asyncio.run(_crawl(site, "wget2", command, folder, _environment(), limit, jitter_ms))
    return log


async def _crawl(site, name, command, folder, env, limit, jitter_ms):
    async with recording_proxy(site, limit, jitter_ms) as proxy:
        with (folder / f"{name}.log").open("w") as output:
            crawler = await asyncio.create_subprocess_exec(
                *command, cwd=folder, env=env, stdout=output, stderr=output
            )
        ended = asyncio.create_task(crawler.wait())
        stopped = asyncio.create_task(proxy.should_stop.wait())
        await asyncio.wait([ended, stopped], return_when=asyncio.FIRST_COMPLETED)
        if crawler.returncode is None:
            crawler.send_signal(signal.SIGINT)
        status = await ended
    if proxy.error:
        raise proxy.error
    lines = (f"{entry.status} {entry.method} {entry.target}\n" for entry in proxy.log)
    (folder / f"{name}-requests.log").write_text("".join(lines))
    return proxy.log, status


def _export(table, folder):
    done = _webweft(folder, "export", table, "-O", f"{table}.csv")
    if done.returncode:
        raise Unavailable(f"webweft could not export its {table}:\n{done.stderr[-1500:]}")
    return read_csv(folder / f"{table}.csv")


def _webweft(folder, *arguments):
    command = ["webweft", *arguments]
    return subprocess.run(command, cwd=folder, env=_environment(), capture_output=True, text=True)


def _environment():
    """Return the environment without the user's settings, for a crawler in another folder."""
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("WEBWEFT_", "SCRAPY_")) and not name.lower().endswith("_proxy")
    }
    if paths := env.get("PYTHONPATH"):
        env["PYTHONPATH"] = os.pathsep.join(str(Path(p).resolve()) for p in paths.split(os.pathsep))
    return env


def _write_cookies(site, folder):
    name, _, value = site.cookie.partition("=")
    fields = ["127.0.0.1", "FALSE", "/", "FALSE", "4102444800", name, value]
    path = folder / "cookies.txt"
    path.write_text("# Netscape HTTP Cookie File\n" + "\t".join(fields) + "\n")
    return str(path)
