"""Undoing a body's Content-Encoding as it arrives.

aiohttp's own decoding passes a compressed stream that breaks off for a whole body.
"""

import sys
import zlib
from collections.abc import Callable
from typing import Any

import brotli  # type: ignore[import-untyped]
from scrapy.exceptions import DownloadFailedError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_GZIP_START, _ZSTD_START = b"\x1f", b"\x28"


class _Brotli:
    """With the interface that the other two libraries share."""

    unused_data = b""

    def __init__(self) -> None:
        self._stream = brotli.Decompressor()

    def decompress(self, data: bytes, max_length: int) -> bytes:
        plain = bytearray(self._stream.process(data, output_buffer_limit=max_length))
        while len(plain) < max_length and not self.eof:
            if not (more := self._stream.process(b"", output_buffer_limit=max_length)):
                break
            plain += more
        return bytes(plain)

    @property
    def eof(self) -> bool:
        return bool(self._stream.is_finished())


def _gzip(start: bytes) -> Any:
    return zlib.decompressobj(16 + zlib.MAX_WBITS)


def _deflate(start: bytes) -> Any:
    # Some servers leave out the zlib wrapper (RFC 9110, section 8.4.1.2).
    return zlib.decompressobj(zlib.MAX_WBITS if start[0] & 0x0F == 8 else -zlib.MAX_WBITS)


# How to open a stream, given its start, and the byte with which a further one would begin.
_CODINGS: dict[str, tuple[Callable[[bytes], Any], bytes | None]] = {
    "gzip": (_gzip, _GZIP_START),
    "x-gzip": (_gzip, _GZIP_START),
    "deflate": (_deflate, None),
    "br": (lambda _: _Brotli(), None),
    "zstd": (lambda _: zstd.ZstdDecompressor(), _ZSTD_START),
}


class _Layer:
    def __init__(self, coding: str) -> None:
        self._open, self._further = _CODINGS[coding]
        self.stream: Any = None

    def decode(self, data: bytes, most: int) -> bytes:
        pieces = []
        while data and most > 0:
            if self.stream and self.stream.eof and data[:1] != self._further:
                self._further = None  # As in a browser, what follows the end is ignored.
                break
            if not self.stream or self.stream.eof:
                self.stream = self._open(data)
            pieces.append(self.stream.decompress(data, most))
            most -= len(pieces[-1])
            data = self.stream.unused_data
        return b"".join(pieces)


class Decoder:
    """A name that is no coding, such as `identity` or `utf-8`, is ignored, as in a browser."""

    def __init__(self, content_encoding: str) -> None:
        names = [name.strip() for name in content_encoding.lower().split(",")]
        self._layers = [_Layer(name) for name in reversed(names) if name in _CODINGS]
        self.inflates = bool(self._layers)

    def decode(self, data: bytes, most: int) -> bytes:
        """An answer of `most` bytes or more may be incomplete, and must be the last."""
        for layer in self._layers:
            try:
                data = layer.decode(data, most)
            except (zlib.error, brotli.error, zstd.ZstdError):
                raise DownloadFailedError("the body is badly encoded") from None
            if len(data) >= most:
                break
        return data

    def finish(self) -> None:
        if any(layer.stream and not layer.stream.eof for layer in self._layers):
            raise DownloadFailedError("the compressed body was cut short")
