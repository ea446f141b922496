"""Decide how to request a feed, and what its response means for the feed's state.

Every function is pure, and is handed the time.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import Enum, auto

from webweft.analysis.polling.policy import DAY, Policy, Poll, Stamp
from webweft.crawlers.feeds.fetching import (
    CLOCK_SKEW,
    CacheHeaders,
    PollFailure,
    PollRequest,
    PollSuccess,
)
from webweft.crawlers.feeds.lists import FeedAddress
from webweft.crawlers.feeds.sources import Watch
from webweft.crawlers.parsing.feeds.document import Document
from webweft.pipelines.items import Fingerprint, SourceKind
from webweft.pipelines.store.feeds.reader import Fault, FeedState

TRUST_304_FOR = DAY  # A server's validators can stick, and nothing in a 304 shows it.
FAILURES_BEFORE_GOING_BACK = 3
POLLS_TO_ACCEPT_A_REDESIGN = 3
UNBOUNDED_WINDOW = 1000
LONGEST_BACK_OFF = 4  # In max intervals.
LONG_GAP = 180 * DAY  # Between two successful polls. A clock that was reset is wrong by more.


class ClockChange(Enum):
    """What this machine's clock has done since a feed's last successful poll."""

    STEADY = auto()
    LEAPT = auto()  # The poller was stopped for very long, or the clock was far behind.
    WAS_AHEAD = auto()  # The times that were stored of the feed are wrong.
    IS_BEHIND = auto()  # They are right, and the time now is wrong.
    SET_BACK = auto()  # It is one of those two, and nothing shows which.


def judge_clock(state: FeedState, success: PollSuccess) -> ClockChange:
    """Return what our clock has done since the last successful poll.

    If that poll seems to be in the future, the server's clock shows which time is wrong.
    """
    if 0 < state.answered < success.time - LONG_GAP:
        return ClockChange.LEAPT
    if state.answered <= success.time + CLOCK_SKEW:
        return ClockChange.STEADY
    if (sent := success.caching.sent) is None:
        return ClockChange.SET_BACK
    agrees_with_us = abs(sent - success.time) < abs(sent - state.answered)
    return ClockChange.WAS_AHEAD if agrees_with_us else ClockChange.IS_BEHIND


def set_back(state: FeedState, now: float) -> FeedState:
    """Return the state with no time after `now`, and without delays measured by a wrong clock."""
    return replace(
        state,
        answered=min(state.answered, now),
        backlog_before=state.backlog_before if state.backlog_before < now - DAY else 0,
        missed_at=min(state.missed_at, now),
        timed_entries=0,
        total_delay=0,
    )


def next_request(
    state: FeedState, address: FeedAddress, listed: FeedAddress, now: float
) -> PollRequest:
    """Return the request for a feed's next poll.

    `address` is where the feed was last found, and `listed` is what the user named.
    """
    if state.failures >= FAILURES_BEFORE_GOING_BACK and state.failures % 2:
        address = listed  # The redirects that led here may lead somewhere else by now.
    # A feed that starts to serve its site's home page must not become the site's main feed.
    if not state.answered or address.shown == state.page:
        return PollRequest(address, may_be_page=True)
    if state.new_date:  # Only a full response shows whether the date has stayed.
        return PollRequest(address)
    validators = {"If-None-Match": state.etag, "If-Modified-Since": state.modified}
    is_recent = 0 <= now - state.body_time <= TRUST_304_FOR
    if state.validators_lie or state.breaks_off or not is_recent:
        validators = {}
    return PollRequest(
        address, {name: value for name, value in validators.items() if value}, state.body
    )


def with_watch(request: PollRequest, state: FeedState, snapshot: bytes, render: str) -> PollRequest:
    """Let a request read a source that is no feed, unless the source is known to be one."""
    if state.answered and state.kind is SourceKind.FEED:
        return request
    has_lasted = state.fault is Fault.UNRECOGNISED and (
        state.failures + 1 >= POLLS_TO_ACCEPT_A_REDESIGN
    )
    watch = Watch(state.kind if state.answered else None, snapshot, render, has_lasted)
    is_no_feed = state.answered or state.selector or state.fault is Fault.DISALLOWED
    return replace(request, watch=watch, obeys_robots=bool(is_no_feed))


def after_failure(state: FeedState, failure: PollFailure) -> tuple[FeedState, Poll]:
    """Return the feed's state after a failed poll, and what to tell the planner."""
    began = state.failing_since if state.failures else 0
    state = replace(
        state,
        polled=failure.time,
        failing_since=min(began or failure.time, failure.time),  # The clock may have been ahead.
        failures=state.failures + 1,
        fault=failure.fault,
        reason=failure.reason,
    )
    return state, Poll(failure.time, failed=True)


def after_success(
    state: FeedState, success: PollSuccess, new: Sequence[Stamp], known: int, policy: Policy
) -> tuple[FeedState, Poll]:
    """Return the feed's state after a successful poll, and what to tell the planner.

    `new` has the dates of the response's new items, and `known` counts its other items.
    """
    now = success.time
    document = success.document
    known += document.omitted if document else 0
    is_redesigned = document.is_redesigned if document else None
    missed = bool(state.shown and new and not known and is_redesigned is None)
    after = replace(
        _with_validators(state, success, changed=bool(new)),
        polled=now,
        answered=now,
        page=success.page or state.page,
        failures=0,
        failing_since=0,
        fault=None,
        reason="",
        misses=state.misses + missed,
        missed_at=now if missed else state.missed_at,
    )
    if is_redesigned is not None:
        after = replace(after, redesigned_at=now if is_redesigned else 0)
    if document:
        after = _with_document(after, document, len(new), known)
        after = _with_delays(after, new, state.answered)
        if state.answered:
            after = replace(after, never_whole=state.never_whole and not document.whole)
        else:
            backlog_before = _backlog_before(success, new)
            after = replace(after, never_whole=not document.whole, backlog_before=backlog_before)
    requested_wait = min(max(after.ttl, success.caching.fresh_for), policy.max_interval)
    # A feed that loses entries at the pace it asks for has asked wrongly.
    least_wait = 0 if after.missed_lately(now) else requested_wait
    return after, Poll(now, new, after.window or None, missed, least_wait)


def backlog_limit(
    state: FeedState,
    shown: Sequence[Fingerprint],
    known: Mapping[int, int],
    stored: Mapping[int, Fingerprint],
) -> float:
    """Return the date before which a new item is an old post that has only now come into view.

    That happens once a feed stops breaking off. It also happens at the end of a feed that runs from
    new to old, when it is made longer or a post is withdrawn.
    """
    if state.never_whole:
        return state.backlog_before
    up_to_last_known = shown[: max(known, default=-1) + 1]
    dates = [fingerprint.published for fingerprint in up_to_last_known if fingerprint.published]
    if len(set(dates)) < 2 or dates != sorted(dates, reverse=True):
        return 0
    if state.breaks_off:  # The last response hid what lay between its items and earlier ones.
        dates += [fingerprint.published for fingerprint in stored.values() if fingerprint.published]
    return min(*dates, state.backlog_before)


def not_before(state: FeedState, policy: Policy) -> float:
    """Return the earliest time of the next poll. Each failure in a row doubles the wait."""
    wait = policy.min_interval * 2.0 ** min(state.failures, 40)
    return state.polled + min(wait, LONGEST_BACK_OFF * policy.max_interval)


def _backlog_before(first: PollSuccess, stamps: Sequence[Stamp]) -> float:
    """Return a day before the first poll, since a date may give only the day.

    Our clock may be ahead, so the server's bounds it, or else the feed's latest date.
    """
    if first.caching.sent:
        return min(first.time, first.caching.sent) - DAY
    return min(first.time - DAY, max((stamp.published or 0 for stamp in stamps), default=0))


def _with_validators(state: FeedState, success: PollSuccess, changed: bool) -> FeedState:
    """Keep the ETag and Last-Modified, and note if they stayed while the entries changed."""
    # A response with no items may have been cut off just before the first.
    document = success.document
    is_empty = document is not None and not (document.items or document.omitted)
    caching = CacheHeaders() if success.caching.from_the_future or is_empty else success.caching
    etag, modified = caching.etag, caching.modified
    if success.body:
        state = replace(state, body=success.body, body_time=success.time)
    elif not success.caching.from_the_future:  # A 304 need not repeat what has not changed.
        etag = etag or state.etag
        modified = modified or state.modified
    # Where there is an ETag, a server goes by that alone.
    same = (etag or modified) == (state.etag or state.modified)
    lie = same and (changed or state.validators_lie)
    return replace(state, etag=etag, modified=modified, validators_lie=lie)


def _with_document(state: FeedState, document: Document, new: int, known: int) -> FeedState:
    """Keep the feed's title and ttl, and learn its window: the most items that it shows."""
    state = replace(
        state, kind=document.kind, title=document.title, site=document.site, ttl=document.ttl
    )
    shown = new + known
    if document.omitted:  # It is compared as a whole, so it has no window to overflow.
        return replace(state, shown=shown, window=max(shown, UNBOUNDED_WINDOW))
    # A feed that keeps the last day's entries is short on a quiet day, so the window shrinks
    # only when the feed is seen to be full: new items pushed old ones out.
    is_full = new > 0 and (shown == state.shown or (state.shown > 0 and not known))
    window = shown if is_full and document.whole else max(state.window, shown)
    return replace(state, shown=shown, window=window, breaks_off=not document.whole)


def _with_delays(state: FeedState, new: Sequence[Stamp], last_success: float) -> FeedState:
    """Add the delays of the new entries whose dates lie between the last two polls."""
    delays = [
        state.answered - stamp.published
        for stamp in new
        if stamp.published and not stamp.day_only
        if 0 < int(last_success) <= stamp.published <= state.answered
    ]
    return replace(
        state,
        timed_entries=state.timed_entries + len(delays),
        total_delay=state.total_delay + sum(delays),
    )
