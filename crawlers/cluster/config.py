"""What a worker is told of a run."""

import hashlib
import json
import socket
import uuid
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings

from webweft import __version__
from webweft.crawlers.addon import REQUEST_HEADERS
from webweft.crawlers.download.credentials import credentials_of
from webweft.crawlers.download.guard import guard_of
from webweft.crawlers.parsing.urls import Origin, is_loopback, origin_of
from webweft.crawlers.runtime.spider import JobSpider
from webweft.pipelines.store.runs import Run

# These bear on results or manners, so all members use the coordinator's.
SHARED_SETTINGS = (
    "COOKIES_ENABLED",
    "DOWNLOAD_MAXSIZE",
    "DOWNLOAD_TIMEOUT",
    "DOWNLOAD_VERIFY_CERTIFICATES",
    "REDIRECT_MAX_TIMES",
    "ROBOTSTXT_OBEY",
    "ROBOTSTXT_USER_AGENT",
    "USER_AGENT",
    "WEBWEFT_CONTACT",
    "WEBWEFT_LEASE",
    "WEBWEFT_MAX_WAIT",
)
_FOR_THE_SITE = ("WEBWEFT_AUTH", "WEBWEFT_HEADERS", "WEBWEFT_LOGIN", "WEBWEFT_COOKIES")
SECRET_SETTINGS = (*_FOR_THE_SITE, "DEFAULT_REQUEST_HEADERS")


class Unfit(Exception):
    """This worker cannot serve the run. The message says why."""


@dataclass(frozen=True)
class RunConfig:
    version: str
    coordinator: str  # Random, and new when a run is resumed.
    machine: str
    job: str
    title: str
    concurrency: int | None
    rate: float | None
    facts: dict[str, Any]
    settings: dict[str, Any]
    named: list[str]  # The origins that may be non-public.
    secrets_for: str | None
    secret_checks: dict[str, str]

    @classmethod
    def of(cls, job: JobSpider, run: Run, coordinator: str, facts: dict[str, Any]) -> Self:
        credentials = credentials_of(job.crawler)
        secrets = _secrets_in(job.settings) | {"WEBWEFT_AUTH": credentials.auth}
        if credentials.granted is None:
            secrets |= dict.fromkeys(_FOR_THE_SITE)
        if credentials.login_origin is None:
            secrets["WEBWEFT_LOGIN"] = None
        secrets_for = credentials.granted and str(credentials.granted)
        return cls(
            __version__,
            coordinator,
            _machine(),
            run.job,
            f"run {run.id}, {run.job} of {run.target}",
            job.options.concurrency,
            job.options.rate,
            facts,
            {name: job.settings[name] for name in SHARED_SETTINGS},
            sorted(map(str, guard_of(job.crawler).trusted)),
            secrets_for,
            {name: _check(value, coordinator) for name, value in secrets.items() if value},
        )

    def dumps(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def loads(cls, text: bytes) -> Self:
        plain = json.loads(text)
        if (version := plain["version"]) != __version__:
            raise Unfit(f"its coordinator has webweft {version}, and this is {__version__}")
        return cls(**plain)

    def settings_for(self, own: BaseSettings) -> dict[str, Any]:
        """What replaces a worker's own settings. Secrets that the run does not use are left out."""
        secrets = _secrets_in(own)
        for name, check in self.secret_checks.items():
            if not (value := secrets[name]):
                raise Unfit(f"it needs {name}, which is not set here")
            if _check(value, self.coordinator) != check:
                raise Unfit(f"it needs another {name} than the one set here")
        unused = {
            name: REQUEST_HEADERS if name == "DEFAULT_REQUEST_HEADERS" else None
            for name in SECRET_SETTINGS
            if name not in self.secret_checks
        }
        shared = {name: self.settings[name] for name in SHARED_SETTINGS}
        return {**shared, **unused, "WEBWEFT_PRIVATE_HOSTS": None}  # The run's are in `named`.

    def name_origins(self, crawler: Crawler) -> None:
        for origin in map(origin_of, self.named):
            if self._means_the_same_here(origin):
                guard_of(crawler).trust(origin)
        if self.secrets_for:
            credentials_of(crawler).grant(origin_of(self.secrets_for))

    def _means_the_same_here(self, origin: Origin) -> bool:
        return self.machine == _machine() or not is_loopback(origin.host)


@cache
def _machine() -> str:
    """Equal for processes with one loopback. Two machines, or containers, may share a name."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {Path('/proc/self/ns/net').readlink()}"
    except OSError:
        return f"{socket.gethostname()} {uuid.getnode()}"


def _secrets_in(settings: BaseSettings) -> dict[str, str | None]:
    headers = settings.getdict("DEFAULT_REQUEST_HEADERS")
    changed = headers != REQUEST_HEADERS
    return {
        "WEBWEFT_AUTH": settings["WEBWEFT_AUTH"],
        "WEBWEFT_HEADERS": settings["WEBWEFT_HEADERS"],
        "WEBWEFT_LOGIN": settings["WEBWEFT_LOGIN"],
        "WEBWEFT_COOKIES": settings["WEBWEFT_COOKIES"] and "any file",  # It names its own hosts.
        "DEFAULT_REQUEST_HEADERS": json.dumps(headers, sort_keys=True) if changed else None,
    }


def _check(secret: str, salt: str) -> str:
    """Two bytes: enough to keep one site's secret from another site, and too few to find it by."""
    plain = secret.strip().encode(errors="replace")
    return hashlib.scrypt(plain, salt=salt.encode(), n=2**14, r=8, p=1, dklen=2).hex()
