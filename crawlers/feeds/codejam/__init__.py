"""The AirPR code jam's protocol: its feed API, and a contestant that polls it."""

from datetime import UTC, datetime


def jam_time(seconds: float) -> str:
    """
    >>> jam_time(86399)
    '1970-01-01T23:59:59.000Z'
    """
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
