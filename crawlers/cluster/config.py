"""The configuration of a run, which its coordinator publishes in Redis for the workers."""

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
from webweft.crawlers.parsing.urls import Origin, origin_of
from webweft.crawlers.runtime.spider import JobSpider
from webweft.pipelines.addresses import is_loopback
from webweft.pipelines.store.runs import Run

# These bear on results or manners, so all nodes use the coordinator's.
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
_SITE_SECRETS = ("WEBWEFT_AUTH", "WEBWEFT_HEADERS", "WEBWEFT_LOGIN", "WEBWEFT_COOKIES")
SECRET_SETTINGS = (*_SITE_SECRETS, "DEFAULT_REQUEST_HEADERS")


class IncompatibleRun(Exception):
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
    facts: dict[str, Any]  # See `Tasks`.
    settings: dict[str, Any]
    trusted_origins: list[str]  # These may be at non-public addresses.
    secrets_for: str | None  # The origin that gets the credentials.
    secret_digests: dict[str, str]  # By the name of each secret setting that the run uses.

    @classmethod
    def of(cls, job: JobSpider, run: Run, coordinator: str, facts: dict[str, Any]) -> Self:
        credentials = credentials_of(job.crawler)
        secrets = _secrets_in(job.settings) | {"WEBWEFT_AUTH": credentials.auth}
        if credentials.granted is None:
            secrets |= dict.fromkeys(_SITE_SECRETS)
        if credentials.login_origin is None:
            secrets["WEBWEFT_LOGIN"] = None
        return cls(
            version=__version__,
            coordinator=coordinator,
            machine=_machine_id(),
            job=run.job,
            title=f"run {run.id}, {run.job} of {run.target}",
            concurrency=job.options.concurrency,
            rate=job.options.rate,
            facts=facts,
            settings={name: job.settings[name] for name in SHARED_SETTINGS},
            trusted_origins=sorted(map(str, guard_of(job.crawler).trusted)),
            secrets_for=str(credentials.granted) if credentials.granted else None,
            secret_digests={
                name: _short_digest(value, coordinator) for name, value in secrets.items() if value
            },
        )

    def dumps(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def loads(cls, text: bytes) -> Self:
        plain = json.loads(text)
        if (version := plain["version"]) != __version__:
            raise IncompatibleRun(
                f"its coordinator has webweft {version}, and this is {__version__}"
            )
        return cls(**plain)

    def settings_for(self, own: BaseSettings) -> dict[str, Any]:
        """Return the settings that replace a worker's own, with unused secrets cleared.

        Raises `IncompatibleRun` if the worker lacks a secret that the run needs.
        """
        secrets = _secrets_in(own)
        for name, digest in self.secret_digests.items():
            if not (value := secrets[name]):
                raise IncompatibleRun(f"it needs {name}, which is not set here")
            if _short_digest(value, self.coordinator) != digest:
                raise IncompatibleRun(f"it needs a different {name} from the one set here")
        unused = {
            name: REQUEST_HEADERS if name == "DEFAULT_REQUEST_HEADERS" else None
            for name in SECRET_SETTINGS
            if name not in self.secret_digests
        }
        shared = {name: self.settings[name] for name in SHARED_SETTINGS}
        # The run's private hosts are among its trusted origins.
        return {**shared, **unused, "WEBWEFT_PRIVATE_HOSTS": None}

    def trust_origins(self, crawler: Crawler) -> None:
        """Tell a worker's address guard and credentials which origins the user named."""
        for origin in map(origin_of, self.trusted_origins):
            if self._is_same_server_here(origin):
                guard_of(crawler).trust(origin)
        if self.secrets_for:
            credentials_of(crawler).grant(origin_of(self.secrets_for))

    def _is_same_server_here(self, origin: Origin) -> bool:
        return self.machine == _machine_id() or not is_loopback(origin.host)


@cache
def _machine_id() -> str:
    """Identify this process's loopback. Two machines, or containers, may share a host name."""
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
        # The files need not match, since each cookie names the host that it is for.
        "WEBWEFT_COOKIES": "any file" if settings["WEBWEFT_COOKIES"] else None,
        "DEFAULT_REQUEST_HEADERS": json.dumps(headers, sort_keys=True) if changed else None,
    }


def _short_digest(secret: str, salt: str) -> str:
    """Hash a secret to two bytes: enough to notice a wrong one, and too few to recover it."""
    plain = secret.strip().encode(errors="replace")
    return hashlib.scrypt(plain, salt=salt.encode(), n=2**14, r=8, p=1, dklen=2).hex()
