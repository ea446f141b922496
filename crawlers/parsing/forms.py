"""A login form: what to send, and what a site says when it refuses."""

from typing import NamedTuple

from scrapy.http import Response
from selectolax.lexbor import LexborHTMLParser, LexborNode

from webweft.crawlers.parsing.html import read_html
from webweft.crawlers.parsing.pages import text_in
from webweft.crawlers.parsing.text import clean_text
from webweft.crawlers.parsing.urls import resolve, to_request

PASSWORD = "input[type=password i]"
_NAME_TYPES = ("text", "email", "tel")
_ALERTS = "[role=alert], [class*=error i], [id*=error i], [class*=alert i], [class*=flash i]"


class LoginForm(NamedTuple):
    action: str
    fields: list[tuple[str, str]]
    codec: str
    password_name: str
    has_scripts: bool  # On its page. They may have a part in sending it.


def fill_login_form(reply: Response, user: str, password: str) -> LoginForm | None:
    """None if the page has no form that can be sent without its scripts."""
    page = read_html(reply.body, reply.url, reply.headers)
    # A form to sign up, which may stand beside it, asks for the password twice or calls it new.
    forms = [form for form in page.tree.tags("form") if len(form.css(PASSWORD)) == 1]
    forms.sort(
        key=lambda form: (
            bool(form.css("[autocomplete=new-password]")),
            len(form.css("input:not([type=hidden], [type=checkbox], [type=submit])")),
        )
    )
    if not forms or _value(forms[0], "method").lower() != "post" or _value(forms[0], "onsubmit"):
        return None
    controls = [
        c for c in forms[0].css("input, select, textarea, button") if "disabled" not in c.attributes
    ]
    secret = next(
        (place for place, control in enumerate(controls) if _type(control) == "password"), None
    )
    if secret is None or not _value(controls[secret], "name"):
        return None
    names = [place for place in range(secret) if _type(controls[place]) in _NAME_TYPES]
    typed = {secret: password} | dict.fromkeys(names[-1:], user)
    submit = next((place for place, each in enumerate(controls) if _type(each) == "submit"), None)
    fields = [
        (name, typed.get(place, _chosen(control)))
        for place, control in enumerate(controls)
        if (name := _value(control, "name")) and (place == submit or _is_sent(control))
    ]
    action = _value(forms[0], "action")
    return LoginForm(
        to_request(resolve(page.base, action) if action else reply.url),
        fields,
        page.codec,
        _value(controls[secret], "name"),
        bool(page.tree.tags("script")),
    )


def refusal_in(after: LexborHTMLParser, before: LexborHTMLParser) -> str:
    """What a page says that the form did not."""
    alerts = [clean_text(node.text(separator=" ")) for node in after.css(_ALERTS)]
    old = " ".join(text_in(before).split())
    lines = [*sorted(alerts, key=len), *map(clean_text, text_in(after).split("\n"))]
    return next((line[:300] for line in lines if len(line) > 3 and line not in old), "")


def _value(node: LexborNode, name: str) -> str:
    return node.attributes.get(name) or ""


def _type(control: LexborNode) -> str:
    usual = {"input": "text", "button": "submit"}.get(control.tag or "", "")
    return _value(control, "type").lower() or usual


def _is_sent(control: LexborNode) -> bool:
    if _type(control) in ("checkbox", "radio"):
        return "checked" in control.attributes
    return _type(control) not in ("submit", "button", "reset", "image", "file")


def _chosen(control: LexborNode) -> str:
    if control.tag == "select":
        option = control.css_first("option[selected]") or control.css_first("option")
        return (option.attributes.get("value", option.text(strip=True)) or "") if option else ""
    if control.tag == "textarea":
        return control.text()
    return control.attributes.get("value", "on" if "checked" in control.attributes else "") or ""
