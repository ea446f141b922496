"""Which proxy a request goes through, by the environment as curl reads it."""

import re
from base64 import b64encode
from fnmatch import fnmatchcase
from functools import lru_cache
from ipaddress import ip_address, ip_network
from typing import NamedTuple
from urllib.parse import unquote_to_bytes
from urllib.request import getproxies, getproxies_environment, proxy_bypass

from webweft.crawlers.download.errors import ProxyFailed
from webweft.crawlers.parsing.urls import Origin, origin_of

_HOST_AND_PORT = re.compile(r"(\[.*\]|[^:]*):(\d+)")


class Proxy(NamedTuple):
    origin: Origin
    headers: list[tuple[str, str]]


@lru_cache(maxsize=4096)
def proxy_for(origin: Origin) -> Proxy | None:
    proxies = getproxies()
    name = origin.scheme if origin.scheme in proxies else "all"
    if name not in proxies:
        return None
    if getproxies_environment():
        is_direct = any(
            _covers(entry, origin) for entry in re.split(r"[,\s]+", proxies.get("no", ""))
        )
    else:  # macOS and Windows have settings of their own.
        is_direct = bool(proxy_bypass(origin.host))
    return None if is_direct else read_proxy(proxies[name], f"{name}_proxy")


def read_proxy(text: str, name: str = "the proxy") -> Proxy:
    """
    >>> print(read_proxy("me:p@ss@proxy.test:3128").origin)
    http://proxy.test:3128
    """
    scheme, _, rest = text.strip().rpartition("://")
    user, _, address = rest.rpartition("@")
    try:
        if scheme.lower() not in ("", "http", "https"):
            raise ValueError
        origin = origin_of(f"{scheme or 'http'}://{address.partition('/')[0]}")
    except ValueError:  # Going round it would show the site what the user meant to hide.
        raise ProxyFailed(f"{name} should read http://HOST:PORT; SOCKS is not supported") from None
    secret = b64encode(unquote_to_bytes(user if ":" in user else f"{user}:")).decode()
    return Proxy(origin, [("Proxy-Authorization", f"Basic {secret}")] if user else [])


def _covers(entry: str, origin: Origin) -> bool:
    """Whether an entry of no_proxy does: a domain, an address or a range, perhaps with a port."""
    host = entry.lower().rpartition("://")[2].rstrip("/")
    if with_port := _HOST_AND_PORT.fullmatch(host):
        if int(with_port[2]) != origin.port:
            return False
        host = with_port[1]
    host = host.replace("[", "").replace("]", "")
    try:
        address = ip_address(origin.host)
    except ValueError:
        domain = host.removeprefix("*.").strip(".")
        return bool(domain) and fnmatchcase(f".{origin.host.rstrip('.')}", f"*.{domain}")
    try:
        return address in ip_network(host, strict=False)
    except ValueError:
        return fnmatchcase(origin.host, host)
