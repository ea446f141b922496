"""Connecting to Redis, the names of our keys, and waiting out its outages."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple, Self

import redis
import redis.asyncio
from redis.exceptions import AuthenticationError, NoPermissionError, RedisError, ResponseError
from scrapy.settings import BaseSettings
from scrapy_redis import get_redis

from webweft.crawlers.runtime.arguments import duration_setting
from webweft.pipelines.errors import BadInput, CannotFinish

RUNS = "webweft:runs"  # Each run's name, scored by the time until which it counts as alive.
KEEP_SECONDS = 3600  # How long a run's keys outlast a coordinator that was killed.
OLDEST_VERSION = (6, 2)
RETRY_SECONDS = 0.25
STARTING_SECONDS = 5
_NEW_OUTAGE_SECONDS = 15  # A failure this long after the last gets a warning of its own.
_CLIENT_OPTIONS = {"protocol": 2, "socket_connect_timeout": 3, "socket_timeout": 10}


class Keys(NamedTuple):
    """A queue's keys, in the order in which `queue.lua` names them."""

    job: str  # A hash of the queue's owner, a run's configuration, and each host's last start.
    requests: str  # A hash of each request's payload, by its name.
    waiting: str  # Names, scored by priority.
    leases: str  # Names, scored by the time at which their leases end.
    attempts: str  # How often each name has been leased.
    seen: str  # Fingerprints.
    results: str  # By fingerprint, until the owner has taken them.
    backoffs: str  # A stream of the waits that hosts have asked for.
    news: str  # A stream that nodes block on, which grows when the queue changes.
    nodes: str  # Scored by the time until which each counts as alive.

    @classmethod
    def of(cls, queue_key: str) -> Self:
        return cls(*(f"{queue_key}:{field}" for field in cls._fields))


def run_key(run_name: str) -> str:
    return f"webweft:{run_name}"


def async_client(settings: BaseSettings) -> redis.asyncio.Redis:
    options = {"redis_cls": redis.asyncio.Redis, "url": settings["REDIS_URL"], **_CLIENT_OPTIONS}
    client: redis.asyncio.Redis = get_redis(**options)
    return client


def blocking_client(settings: BaseSettings) -> redis.Redis:
    try:
        client: redis.Redis = get_redis(url=settings["REDIS_URL"], **_CLIENT_OPTIONS)
        client.connection_pool.make_connection()  # It refuses unknown options.
    except (ValueError, TypeError, RedisError):  # Their messages may quote a part of the password.
        raise BadInput(
            "REDIS_URL should read redis://:PASSWORD@HOST:6379/0, with the password percent-encoded"
        ) from None
    if client.get_encoder().decode_responses:
        raise BadInput("REDIS_URL cannot have decode_responses: leave that out")
    return client


def address_of(client: redis.Redis | redis.asyncio.Redis) -> str:
    """Return the server's address for a message, without the password."""
    parts = client.connection_pool.connection_kwargs
    return parts.get("path") or f"{parts.get('host', 'localhost')}:{parts.get('port', 6379)}"


def check_server(client: redis.Redis) -> None:
    """Check the server. Raises `BadInput` if waiting will not help, or else `CannotFinish`."""
    server = f"Redis at {address_of(client)}"
    try:
        version = str(client.info("server")["redis_version"])
    except AuthenticationError:
        raise BadInput(f"{server} refuses the password in REDIS_URL") from None
    except NoPermissionError:
        return  # Its rules may allow all that a crawl needs, and not INFO.
    except ResponseError as error:
        raise BadInput(f"{server} refuses REDIS_URL: {error}") from None
    except RedisError as error:
        raise CannotFinish(f"cannot reach {server}: {_cause(error)}") from None
    if tuple(map(int, version.split(".")[:2])) < OLDEST_VERSION:
        raise BadInput(f"{server} is version {version}, and 6.2 or later is needed")


def check_redis(settings: BaseSettings) -> None:
    """Check Redis before a run is opened.

    It may be restarting, so this waits, but only briefly: a wrong address should fail soon.
    """
    duration_setting(settings, "WEBWEFT_LEASE")
    seconds = min(STARTING_SECONDS, duration_setting(settings, "WEBWEFT_REDIS_WAIT"))
    deadline = time.monotonic() + seconds
    with closing(blocking_client(settings)) as client:
        while True:
            try:
                return check_server(client)
            except CannotFinish:
                if time.monotonic() > deadline:
                    raise
            time.sleep(RETRY_SECONDS)


class RetryDeadline:
    """Warns when an outage of Redis begins, and gives up after WEBWEFT_REDIS_WAIT."""

    def __init__(self, settings: BaseSettings, address: str, warn: Callable[[str], None]) -> None:
        self.last_failure = -math.inf
        self._seconds = duration_setting(settings, "WEBWEFT_REDIS_WAIT")
        self._server = f"Redis at {address}"
        self._warn = warn

    def note_failure(self, error: RedisError, since: float) -> None:
        """Record a failure. Raises `CannotFinish` if the call has been failing for too long."""
        now = time.monotonic()
        if now - since > self._seconds:
            cause = _cause(error)
            raise CannotFinish(f"{self._server} has failed for {self._seconds:g} s ({cause})")
        if now - self.last_failure > _NEW_OUTAGE_SECONDS:
            self._warn(f"{self._server}: {_cause(error)}. Trying for {self._seconds:g} s.")
        self.last_failure = now


def _cause(error: RedisError) -> str:
    underlying = error.__context__
    if isinstance(underlying, ConnectionRefusedError):
        return "connection refused"
    if isinstance(underlying, OSError) and underlying.strerror:
        return underlying.strerror.lower()
    return str(error).partition(" script: ")[0].rstrip(".") or "timed out"
