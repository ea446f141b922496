"""The one tab in which something is typed and submitted."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import unquote_plus

from playwright.async_api import Error
from scrapy.http import Response

from webweft.crawlers.download.browser.network import PageRequest
from webweft.crawlers.download.browser.rules import CODE
from webweft.crawlers.download.browser.tab import Tab
from webweft.crawlers.download.credentials import BrowserState
from webweft.crawlers.parsing.forms import PASSWORD
from webweft.pipelines.errors import CannotFinish

_NAME = "input:is(:not([type]), [type=text i], [type=email i], [type=tel i]):visible"


class LoginTab(Tab):
    is_named: Callable[[str], bool]  # Whether the password may go to a URL.
    _field = PASSWORD
    _status = 200  # Of the last document.
    _secret: str | None = None  # Once it has been typed.

    async def sign_in(
        self, page: Response, user: str, password: str, field: str | None
    ) -> tuple[str, str]:
        """The document before the password is sent, and after."""
        self._field += f"[name={json.dumps(field, ensure_ascii=False)}]" * bool(field)
        before = await self.load(page.url, page)
        secret, names = self.page.locator(f"{self._field}:visible"), self.page.locator(_NAME)
        if before.html and not await secret.count() and await names.count() == 1:  # Name first.
            before = await self.run(self._submit(names.first, user))
        if not (before.html and await secret.count() and self.is_named(self.page.url)):
            raise CannotFinish("it has no field for a password")
        form = self.page.locator("form", has=secret)
        with suppress(Error):
            if await (names := form.first.locator(_NAME) if await form.count() else names).count():
                await names.last.fill(user, timeout=2000)
        self._secret = password
        after = await self.run(self._submit(secret.first, password))
        if after.html is None:
            raise CannotFinish(
                "; ".join(after.errors) or "it leads to a site that you did not name"
            )
        return before.html, after.html

    async def is_refused(self) -> bool:
        # A site may send its members to a page that it lacks.
        is_error = self._status >= 400 and self._status != 404
        return is_error or bool(await self.page.locator(f"{self._field}:visible").count())

    async def state(self) -> BrowserState:
        kept = await self.page.evaluate("({[origin]: {...sessionStorage}})")
        return BrowserState(await self.page.context.storage_state(indexed_db=True), kept)

    def is_allowed(self, request: PageRequest) -> bool:
        is_own = self.is_named(request.url)
        if request.kind == "Document":  # A form with no method would put the password in a URL.
            return is_own and not (
                self._secret
                and request.method == "GET"
                and self._secret in unquote_plus(request.url)
            )
        if request.method == "POST" and request.kind in ("XHR", "Fetch"):
            return is_own or self._network.is_own_site(request.url)
        is_safe = is_own or not self._secret or self._network.is_own_site(request.url)
        is_safe |= request.kind in CODE and "?" not in request.url
        return is_safe and super().is_allowed(request)

    async def fetch(self, request: PageRequest) -> Response:
        exempt = self._network.is_own_site(request.url) or self.is_named(request.url)
        once = request.method == "POST"
        reply = await self._network.reply_to(request, dont_obey_robotstxt=exempt, dont_retry=once)
        self._status = reply.status if request.kind == "Document" else self._status
        return reply

    async def _submit(self, field: Any, text: str) -> None:
        await field.fill(text, timeout=2000)
        if await field.evaluate("field => !!field.form"):
            await field.press("Enter", no_wait_after=True)
        else:
            await self.page.locator("button:visible, [type=submit]:visible").last.click(
                timeout=2000, no_wait_after=True
            )
