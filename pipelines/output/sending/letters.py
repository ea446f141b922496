"""The content of a mail: its HTML, its plain text, and how its reader can unsubscribe."""

import hmac
from email.charset import QP, Charset
from email.header import Header
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from email.policy import compat32
from email.utils import formatdate
from typing import NamedTuple
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from webweft.pipelines.errors import BadInput
from webweft.pipelines.output.sending.messages import Message, mail_address

_UTF8 = Charset("utf-8")
_UTF8.body_encoding = QP
_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    auto_reload=False,
)


class StopLink(NamedTuple):
    link: str
    advice: str
    is_one_click: bool = False


class Unsubscribing:
    """Where a reader asks to stop. We run no server, so it is the operator's mailbox or URL."""

    def __init__(self, target: str, secret: str | None = None) -> None:
        self._address = mail_address(target)
        self._url = target
        self._secret = secret or ""
        is_url = target.startswith(("https://", "http://")) and len(target.split()) == 1
        if not self._address and not is_url:
            raise BadInput("WEBWEFT_UNSUBSCRIBE should be one mail address, or one https:// URL")
        if "{token}" in target and not secret:
            raise BadInput(
                "{token} in WEBWEFT_UNSUBSCRIBE needs WEBWEFT_WEBHOOK_SECRET to sign with"
            )

    def link_for(self, subscriber: str) -> StopLink:
        if self._address:
            subject = f"unsubscribe {subscriber}"
            link = f"mailto:{quote(self._address, '@')}?subject={quote(subject, '')}"
            return StopLink(
                link, f'To stop, write to {self._address} with the subject "{subject}".'
            )
        signed = f"unsubscribe {subscriber}".encode()
        token = hmac.new(self._secret.encode(), signed, "sha256").hexdigest()
        url = self._url.replace("{token}", token).replace("{id}", quote(subscriber, ""))
        url = quote(url, "%/:?#[]@!$&'()*+,;=")
        # RFC 8058 asks for an https URL that names the reader, and that is hard to forge.
        is_one_click = url.startswith("https://") and "{token}" in self._url
        return StopLink(url, "Unsubscribe", is_one_click)


def compose(message: Message, sender: str, recipient: str, stop: StopLink) -> bytes:
    """Return a whole mail. It loads nothing, so opening it tells nobody."""
    footer = f"You get this because you are subscribed as {message.subscriber}."
    advice = stop.advice if stop.link.startswith("mailto:") else f"{stop.advice}: {stop.link}"
    text = f"{message.text}\n-- \n{footer}\n{advice}\n"
    html = _TEMPLATES.get_template("mail.html").render(message=message, footer=footer, stop=stop)
    # Quoted-printable text never has "=_", so this boundary is safe.
    email = MIMEMultipart("alternative", boundary=f"=_{message.key}")
    for body, subtype in (text, "plain"), (html, "html"):
        email.attach(MIMEText(body, subtype, _UTF8))  # type: ignore[arg-type]
    subject = message.subject
    # A reader would decode what looks like an encoded word, so that is encoded itself.
    is_plain = subject.isascii() and subject.isprintable() and "=?" not in subject
    charset = "us-ascii" if is_plain else "utf-8"
    email["Subject"] = Header(subject, charset, header_name="Subject")  # type: ignore[assignment]
    email["From"] = sender
    email["To"] = recipient
    email["Date"] = formatdate(message.made, usegmt=True)
    email["Message-ID"] = f"<{message.key}@webweft.invalid>"
    email["Auto-Submitted"] = "auto-generated"
    email["List-Unsubscribe"] = f"<{stop.link}>"
    if stop.is_one_click:
        email["List-Unsubscribe-Post"] = "List-Unsubscribe=One-Click"
    return email.as_bytes(policy=compat32.clone(linesep="\r\n"))
