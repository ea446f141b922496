"""Request the assets and external links of a finished map, and store what became of each."""

import asyncio
import re
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from scrapy.http import Response

from webweft.crawlers.download.errors import (
    NO_RESPONSE,
    AddressRefused,
    Disallowed,
    Dropped,
    Halted,
    NoSuchHost,
    Refused,
)
from webweft.crawlers.download.fetch import Redirects, fetch
from webweft.crawlers.parsing.barriers import LOGIN_FORM, barrier_in
from webweft.crawlers.parsing.headers import (
    BACK_OFF_STATUSES,
    HTML,
    REDIRECTS,
    describe_status,
    deserves_final_retry,
    media_type,
    outcome_of_error,
    web_target,
)
from webweft.crawlers.parsing.html import references_in, stylesheet_text
from webweft.crawlers.parsing.responses import parse_response, size_of
from webweft.crawlers.parsing.urls import Origin, identity, origin_of, target_of
from webweft.crawlers.runtime.spider import JobSpider
from webweft.crawlers.sitemap.health import SessionView
from webweft.crawlers.sitemap.other_sites import OtherSites
from webweft.crawlers.sitemap.processor import ResponseProcessor
from webweft.crawlers.sitemap.references import Reference, References
from webweft.crawlers.sitemap.soft404 import Answer
from webweft.pipelines.content import ASSET_KINDS, NEVER_HTML
from webweft.pipelines.items import (
    INVALID_URL,
    IS_HTML,
    LIMIT,
    TEMPORARY_REDIRECTS,
    Check,
    Outcome,
)
from webweft.pipelines.store.scratch import Scratch
from webweft.pipelines.store.sitemap.writer import write_checks, write_stylesheet

MAX_CONCURRENCY = 32
BATCH_SIZE = 100
FAILURES_BEFORE_GET = 3  # While failures lead successes by so many, HEAD is skipped.
GENERATED_IMAGES_CHECKED = 3
MAX_IMPORT_DEPTH = 10
MAX_BYTES = 5_000_000  # Of a stylesheet, or of a page in an asset's place.
_GIVE_UP_DETAILS = ("429", "timed out")
_FAILED = (Outcome.BROKEN, Outcome.UNREACHABLE)
_DATA_KINDS = ("feed", "manifest")
_NOT_READ_ELSEWHERE = frozenset(ASSET_KINDS) - frozenset(NEVER_HTML)  # These may well be HTML.
_OPENS_A_TAG = re.compile(rb"(?:\xef\xbb\xbf)?\s*<")
_OPENS_A_PAGE = re.compile(rb"(?is)(?!.{0,1000}<(?:rss|feed|rdf))(?:\xef\xbb\xbf)?\s*<")
# Another site may give these to a robot while it serves visitors normally.
_BOT_BLOCKING_STATUSES = frozenset({400, 405, 406, 412, 418, 500, 501})


@dataclass(slots=True)
class _HostQueue:
    """The URLs of one origin that wait to be checked."""

    db: Scratch
    number: int
    is_ours: bool
    taken: int = 0
    added: int = 0

    def __len__(self) -> int:
        return self.added - self.taken

    def take(self) -> Reference:
        self.db.flush()
        query = (
            "SELECT url, coalesce(request_url, url), kind FROM queued WHERE queue = ? AND place = ?"
        )
        url, request_url, kind = self.db.execute(query, (self.number, self.taken)).fetchone()
        self.taken += 1
        return Reference(url, request_url, kind, self.is_ours)


class _HostQueues(dict[tuple[Origin, bool], _HostQueue]):
    """A queue for each origin, kept on disk, since each page may have images of its own."""

    def __init__(self) -> None:
        self.invalid: list[str] = []
        self._db = Scratch(
            "CREATE TABLE queued (queue, place, url, request_url, kind, PRIMARY KEY (queue, place))"
            " WITHOUT ROWID"
        )

    def add(self, reference: Reference) -> None:
        url, request_url, kind, is_ours = reference
        if not request_url:
            self.invalid.append(url)
            return
        key = origin_of(url), is_ours
        if (queue := self.get(key)) is None:
            queue = self[key] = _HostQueue(self._db, len(self), is_ours)
        if_different = None if request_url == url else request_url
        self._db.add("queued", (queue.number, queue.added, url, if_different, kind))
        queue.added += 1


class _Result(NamedTuple):
    reference: Reference
    check: Check
    recoveries: int  # How often the site or the session had come back before the request.

    @property
    def needs_confirming(self) -> bool:
        return self.reference.is_ours and self.check.outcome in _FAILED


class ReferenceChecker:
    """Requests references and stores a `Check` for each.

    A failure on our own site is stored only once the site and our session are known to be up.
    """

    def __init__(
        self,
        spider: JobSpider,
        references: References,
        found: Iterable[Reference],
        processor: ResponseProcessor | None = None,
    ) -> None:
        """Queue the references in `found`. Without a `processor`, they must all be external."""
        self.to_go = 0
        self._spider = spider
        self._run = spider.run
        self._processor = processor
        self._references = references
        self._batch: list[_Result] = []
        self._postponed: dict[str, Reference] = {}  # Those that get a final retry.
        self._failure_score = 0
        self._other_sites = OtherSites(spider.crawler, references)
        self._queued = _HostQueues()
        for reference in found:
            self._queued.add(reference)

    async def check_all(self) -> None:
        await self._check_with_imports()
        for reference in self._postponed.values():
            self._queued.add(reference)
        await self._check_with_imports()
        await self._write()

    async def _check_with_imports(self) -> None:
        """Check what has been found, and then what its stylesheets refer to, and so on."""
        for _ in range(MAX_IMPORT_DEPTH + 1):
            if self._queued or self._queued.invalid:
                await self._check_queued()
        too_deep = self._take_queued()
        reason = f"{LIMIT}stylesheets import each other over {MAX_IMPORT_DEPTH} deep"
        urls = [queue.take().url for queue in too_deep.values() for _ in range(len(queue))]
        write_checks(self._run, [Check(url, Outcome.UNREACHABLE, reason) for url in urls])

    def _take_queued(self) -> _HostQueues:
        queues, self._queued = self._queued, _HostQueues()
        return queues

    async def _check_queued(self) -> None:
        """Check our own site at its usual concurrency, and any other one request at a time."""
        queues = self._take_queued()
        write_checks(self._run, [Check(url, Outcome.BROKEN, INVALID_URL) for url in queues.invalid])
        self.to_go += sum(map(len, queues.values()))
        turns: deque[_HostQueue] = deque()  # A queue is here once for each task that may share it.
        for (origin, is_ours), queue in queues.items():
            concurrency = self._spider.limits_for(origin.host)[0] if is_ours else 1
            turns.extend([queue] * concurrency)
        task_count = min(MAX_CONCURRENCY, len(turns))
        await asyncio.gather(*(self._check_queues(turns) for _ in range(task_count)))

    async def _check_queues(self, turns: deque[_HostQueue]) -> None:
        while turns:
            await self._check_queue(turns.popleft())

    async def _check_queue(self, queue: _HostQueue) -> None:
        refusal: Check | None = None
        while queue:
            reference = queue.take()
            recoveries = self._recoveries
            check = refusal._replace(url=reference.url) if refusal else await self._check(reference)
            if reference.is_ours:
                has_failed = check.outcome in _FAILED
                score = self._failure_score + (1 if has_failed else -1)
                self._failure_score = min(max(score, 0), 4 * FAILURES_BEFORE_GET)
            # Another site that limits us, or times out, gets no further requests.
            elif (check.detail or "").startswith(_GIVE_UP_DETAILS):
                refusal = check
            self.to_go -= 1
            if self._gets_final_retry(reference, check):
                self._postponed[reference.url] = reference
            else:
                self._batch.append(_Result(reference, check, recoveries))
            if len(self._batch) >= BATCH_SIZE:
                await self._write()

    @property
    def _recoveries(self) -> int:
        return self._processor.recoveries if self._processor else 0

    def _gets_final_retry(self, reference: Reference, check: Check) -> bool:
        if not (self._processor and self._processor.gives_last_tries and reference.is_ours):
            return False
        return (
            deserves_final_retry(check.status, check.detail)
            and reference.url not in self._postponed
        )

    async def _write(self) -> None:
        """Store a batch. If the site or our session has been away since a failure, check again."""
        results, self._batch = self._batch, []
        while results:
            write_checks(self._run, [each.check for each in results if not each.needs_confirming])
            failed = [each for each in results if each.needs_confirming]
            if failed and self._processor:
                by_status = all(each.check.status in (404, 410) for each in failed)
                await self._processor.confirm_site([each.check.url for each in failed], by_status)
            now = self._recoveries
            write_checks(self._run, [each.check for each in failed if each.recoveries == now])
            stale = [each.reference for each in failed if each.recoveries != now]
            results = [_Result(reference, await self._check(reference), now) for reference in stale]

    def save_passed_checks(self) -> None:
        """Store the checks that passed, for a run that ends before its failures are confirmed."""
        if sound := [each.check for each in self._batch if each.check.outcome not in _FAILED]:
            write_checks(self._run, sound)

    async def _check(self, reference: Reference) -> Check:
        url, is_ours = reference.request_url, reference.is_ours
        reads_css = is_ours and reference.kind == "stylesheet"
        expects_failure = is_ours and self._failure_score >= FAILURES_BEFORE_GET
        is_others_page = not is_ours and reference.kind not in ASSET_KINDS
        # Many servers answer HEAD wrongly, so only its successes are believed.
        methods = ["GET"] if reads_css or expects_failure or is_others_page else ["HEAD", "GET"]
        for method in methods:
            try:
                responses = await self._fetch(reference, method, reads_css)
            except Halted:
                raise
            except NO_RESPONSE as error:
                check = check_of_error(url, error, is_ours)
                if isinstance(error, Dropped):
                    break
                continue
            check = check_of_response(url, responses, is_ours)
            last = responses[-1]
            if is_others_page:
                return await self._other_sites.examine(check, responses)
            if last.status == 429 and not is_ours:
                break
            if last.status >= 300:
                continue
            if await self._may_be_an_error(reference, last):
                if method == "HEAD":
                    continue
                if failure := await self._failure_behind_html(reference, responses):
                    return failure._replace(status=last.status)
            if is_ours and self._processor:
                self._processor.note_success(last.url, SessionView(is_served=True))
            if reads_css:
                self._read_css(reference, last)
                if "download_stopped" in last.flags:
                    reason = f"{LIMIT}only the first {MAX_BYTES:,} bytes of a stylesheet are read"
                    return check._replace(outcome=Outcome.UNREACHABLE, detail=reason)
            break
        return check

    async def _fetch(self, reference: Reference, method: str, reads_css: bool) -> list[Response]:
        """Return each response along a reference's redirects."""
        is_ours = reference.is_ours
        body_types: tuple[str, ...] | None = ()
        if reads_css:
            body_types = None  # Any type.
        elif method == "GET" and (is_ours or reference.kind not in _NOT_READ_ELSEWHERE):
            body_types = HTML
        redirects = Redirects(lambda _, target: self._references.allows(target))
        last = await fetch(
            self._spider.crawler,
            reference.request_url,
            method=method,
            redirects=redirects,
            dont_retry=method == "HEAD",
            dont_retry_statuses=() if is_ours else BACK_OFF_STATUSES,
            body_types=body_types,
            enough_bytes=MAX_BYTES,
        )
        if (target := web_target(last)) and not self._references.allows(target):
            raise Disallowed(f"it redirects to {target}, which is not to be requested")
        return [*redirects, last]

    async def _may_be_an_error(self, reference: Reference, response: Response) -> bool:
        """Return whether a successful response is HTML that may be an error page."""
        if media_type(response.headers.get(b"Content-Type")) not in HTML:
            return False
        if reference.kind in (*NEVER_HTML, *_DATA_KINDS):
            return True
        if not (reference.is_ours and self._processor):
            return False
        is_link = reference.kind not in ASSET_KINDS
        return is_link or await self._processor.soft404.for_any_url() != Answer()

    async def _failure_behind_html(
        self, reference: Reference, responses: list[Response]
    ) -> Check | None:
        """Return the failure that a successful HTML response stands for, or None if it is fine."""
        url = reference.url
        first, *later = map(parse_response, responses)
        last = later[-1] if later else first
        if barrier := barrier_in(last):
            is_login = barrier == LOGIN_FORM and reference.kind not in NEVER_HTML and not later
            reason = f"it answers with {barrier}"
            return None if is_login else Check(url, Outcome.UNREACHABLE, reason)
        # PHP calls a script that it writes HTML unless told otherwise, and browsers run it.
        opening = _OPENS_A_PAGE if reference.kind in _DATA_KINDS else _OPENS_A_TAG
        if reference.kind in (*NEVER_HTML, *_DATA_KINDS) and opening.match(responses[-1].body):
            return Check(url, Outcome.BROKEN if reference.is_ours else Outcome.UNREACHABLE, IS_HTML)
        if reference.is_ours and self._processor:
            for parsed in (first, last) if later else (first,):
                if soft404 := await self._processor.soft404.soft404_reason(parsed):
                    return Check(url, Outcome.BROKEN, soft404)
        return None

    def _read_css(self, sheet: Reference, response: Response) -> None:
        """Store what a stylesheet refers to, and queue it."""
        assert self._processor
        on_preview = self._processor.mapper.canonical.on_preview
        found = [
            (on_preview(target[0]), on_preview(target[1]), kind)
            for href, kind in references_in(stylesheet_text(response.body))
            if (target := target_of(response.url, href, "utf-8"))
        ]
        write_stylesheet(self._run, sheet.url, [(url, "", "", kind) for url, _, kind in found])
        # A script that writes a stylesheet makes its images too, so a sample of them is enough.
        script = f"{sheet.url.partition('?')[0]}?"
        generated = [link for link in found if link[0].startswith(script) and link[2] == "img"]
        skipped = set(generated[GENERATED_IMAGES_CHECKED:])
        for url, request_url, kind in found:
            if (url, request_url, kind) not in skipped:
                number = self._run.store.number_of(url) or 0
                for reference in self._references.claim(number, kind, request_url=request_url):
                    self._queued.add(reference)


def check_of_response(url: str, responses: list[Response], is_ours: bool) -> Check:
    """Return the check of a URL, given the responses along its redirects."""
    *hops, last = responses
    status = last.status
    final_url = identity(last.url) if hops else None
    if status < 300:
        outcome = Outcome.REDIRECT if hops else Outcome.FILE
        check = Check(identity(url), outcome, None, status, size_of(last), int(time.time()))
        is_permanent = all(hop.status not in TEMPORARY_REDIRECTS for hop in hops)
        return check._replace(final_url=final_url, is_permanent=is_permanent if hops else None)
    unsure = outcome_of_error(status) is Outcome.UNREACHABLE
    if not is_ours:  # A loop there is often a test for cookies or scripts.
        unsure = unsure or status in _BOT_BLOCKING_STATUSES or status in REDIRECTS
    detail = "its redirects lead nowhere" if status in REDIRECTS else describe_status(status)
    outcome = Outcome.UNREACHABLE if unsure else Outcome.BROKEN
    return Check(identity(url), outcome, detail, status, final_url=final_url)


def check_of_error(url: str, error: Exception, is_ours: bool) -> Check:
    """Return the check of a URL that gave no response."""
    outcome = Outcome.UNREACHABLE
    if isinstance(error, Dropped):
        outcome = Outcome.SKIPPED
    elif is_ours and isinstance(error, Disallowed | AddressRefused):
        outcome = Outcome.BLOCKED
    elif not is_ours and isinstance(error, NoSuchHost | Refused):
        outcome = Outcome.BROKEN
    return Check(identity(url), outcome, str(error))
