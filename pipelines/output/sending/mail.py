"""Mail, through the SMTP server that WEBWEFT_SMTP names."""

import asyncio
import math
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from email.utils import formataddr, parseaddr
from urllib.parse import SplitResult, unquote, urlsplit

import aiosmtplib

from webweft.pipelines.errors import BadInput
from webweft.pipelines.masking import Masker
from webweft.pipelines.output.sending.letters import Unsubscribing, compose
from webweft.pipelines.output.sending.messages import (
    Message,
    NotSent,
    is_this_machine,
    mail_address,
    why_unreachable,
)

DOWN_SECONDS = 3  # A server that hangs must not take its time over each subscriber in turn.
MOST_CONNECTIONS = 3  # As Microsoft 365 allows. It falls if the server proves to allow fewer.
LINGER_SECONDS = 1  # A server may go on counting a connection for a moment after we close it.
PAUSE_SECONDS = 0.2
QUIET_SECONDS = 60  # After so long without mail, a lowered limit is forgotten.
_TOO_LARGE = 552
_MAILBOX_CODES = (450, 451, 452)  # Temporary, but about one recipient, as when it is greylisted.
_EXAMPLE = "smtp://user:password@mail.example.com:587"


class _SmtpFailure(NotSent):
    may_be_busy = False  # The cause may be that the server has too many of our connections.
    is_down = False  # No session began, so other mail would fail too.


class Mail:
    """The channel for mail. Each message has a connection of its own."""

    at_once = 8

    def __init__(
        self,
        server: str | None,
        sender: str | None,
        seconds: float,
        tls: ssl.SSLContext | None,
        unsubscribing: Unsubscribing | None = None,
    ) -> None:
        if not server:
            raise BadInput(f"mail needs a server: set WEBWEFT_SMTP, as in {_EXAMPLE}")
        url, self._port = _parse_server(server)
        self._host = url.hostname or ""
        self._is_smtps = url.scheme == "smtps" or self._port == 465
        self._user = unquote(url.username or "")
        self._password = unquote(url.password or "")
        self._timeout = seconds
        self._tls = tls

        is_local = is_this_machine(self._host)
        self._start_tls: bool | None = None  # None uses STARTTLS if the server offers it.
        if self._user and not is_local:
            self._start_tls = True  # A password must not cross a network in the clear.
        elif is_local and not self._user:
            self._start_tls = False

        address = mail_address(sender or self._user)
        if not address and (sender or not is_local):
            raise BadInput("set WEBWEFT_MAIL_FROM to the address that mail is to come from")
        self._sender = address or "webweft@localhost"
        self._name = parseaddr(sender or "")[0] or "webweft"
        self._unsubscribing = unsubscribing or Unsubscribing(self._sender)

        self._down_until = 0.0
        self._why_down = ""
        self._connections = 0
        self._connection_limit = MOST_CONNECTIONS
        self._last_served = -math.inf
        self._freed = asyncio.Event()

    def check(self, address: str) -> None:
        if not address.isascii():
            raise ValueError("the part before its @ is not ASCII")

    async def send(self, message: Message, address: str) -> None:
        """Send a message, and retry with fewer connections if the server seems to have too many.

        A server does not announce how many it allows, so only its failures can tell.
        """
        if not self._connections and time.monotonic() - self._last_served > QUIET_SECONDS:
            self._connection_limit = MOST_CONNECTIONS
        while True:
            async with self._connection_slot():
                began = time.monotonic()
                if began < self._down_until:
                    raise NotSent(self._why_down)
                is_alone = (
                    self._connection_limit == 1 and began - self._last_served > LINGER_SECONDS
                )
                try:
                    return await self._deliver(message, address)
                except _SmtpFailure as failure:
                    if failure.may_be_busy and not is_alone:
                        self._connection_limit = max(
                            1, min(self._connection_limit, self._connections) - 1
                        )
                        await asyncio.sleep(PAUSE_SECONDS)
                        continue
                    if failure.is_down:
                        self._down_until = time.monotonic() + DOWN_SECONDS
                        self._why_down = str(failure)
                    raise

    @asynccontextmanager
    async def _connection_slot(self) -> AsyncIterator[None]:
        while self._connections >= self._connection_limit:
            self._freed.clear()
            await self._freed.wait()
        self._connections += 1
        try:
            yield
        finally:
            self._connections -= 1
            self._freed.set()

    async def _deliver(self, message: Message, address: str) -> None:
        client = await self._connect()
        failure: _SmtpFailure | None = None
        try:
            await client.sendmail(self._sender, [address], self._compose(message, address))
        except aiosmtplib.SMTPRecipientsRefused as error:
            failure = _refusal(error.recipients[0], address)
        except aiosmtplib.SMTPResponseException as error:
            failure = _refusal(error, address)
        except (aiosmtplib.SMTPException, OSError) as error:
            failure = _SmtpFailure(f"the mail server: {why_unreachable(error)}")
        finally:
            # Do not wait for the response: a kill meanwhile would have the mail sent again.
            if client.is_connected and client.protocol:
                client.protocol.write(b"QUIT\r\n")
            client.close()
        if not (failure and failure.may_be_busy):
            self._last_served = time.monotonic()
        if failure:
            raise failure

    async def _connect(self) -> aiosmtplib.SMTP:
        began = time.monotonic()
        client = aiosmtplib.SMTP(
            hostname=self._host,
            port=self._port,
            username=self._user or None,
            password=self._password if self._user else None,
            use_tls=self._is_smtps,
            start_tls=False if self._is_smtps else self._start_tls,
            tls_context=self._tls,
            timeout=self._timeout,
        )
        try:
            await client.connect()
        except aiosmtplib.SMTPResponseException as error:
            failure = _refusal(error, self._password)
            failure.may_be_busy |= isinstance(error, aiosmtplib.SMTPConnectResponseError)
        except (aiosmtplib.SMTPException, OSError) as error:
            is_from_client = type(error) is aiosmtplib.SMTPException  # As when STARTTLS is missing.
            failure = _SmtpFailure(
                f"the mail server: {error if is_from_client else why_unreachable(error)}"
            )
            # A server that hangs is only busy if it has served another connection meanwhile.
            failure.may_be_busy = not isinstance(error, TimeoutError) or self._last_served > began
        else:
            return client
        client.close()
        failure.is_down = True
        raise failure

    def _compose(self, message: Message, address: str) -> bytes:
        stop = self._unsubscribing.link_for(message.subscriber)
        return compose(message, formataddr((self._name, self._sender)), address, stop)


def _parse_server(server: str) -> tuple[SplitResult, int]:
    """Return the URL of WEBWEFT_SMTP, and its port or the usual one."""
    with suppress(ValueError):
        url = urlsplit(server if "://" in server else f"smtp://{server}")
        is_password_cut = "@" in url.path + url.query + url.fragment
        if url.scheme in ("smtp", "smtps") and url.hostname and not is_password_cut:
            plain_port = 587 if url.username else 25
            return url, url.port or (465 if url.scheme == "smtps" else plain_port)
    hint = "with any / ? or # in the password percent-encoded"
    raise BadInput(f"WEBWEFT_SMTP should read like {_EXAMPLE}, {hint}")


def _refusal(error: aiosmtplib.SMTPResponseException, secret: str) -> _SmtpFailure:
    """Return the failure that an SMTP error response stands for, with a secret masked."""
    said = Masker([secret]).mask_message(error.message, plain_words=True)
    is_content = isinstance(error, aiosmtplib.SMTPDataError) and error.code >= 500
    # The size is declared with the sender, so a server may refuse it there.
    is_size = isinstance(error, aiosmtplib.SMTPSenderRefused) and error.code == _TOO_LARGE
    failure = _SmtpFailure(
        f"the mail server answers {error.code} {' '.join(said.split())[:200]}",
        content_refused=is_content or is_size,
    )
    is_mailbox = isinstance(error, aiosmtplib.SMTPRecipientRefused) and error.code in _MAILBOX_CODES
    failure.may_be_busy = 400 <= error.code < 500 and not is_mailbox
    return failure
