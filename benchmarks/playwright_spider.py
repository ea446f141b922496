"""A Scrapy spider that renders every page with scrapy-playwright, and waits until it is filled."""

import shutil
from urllib.parse import urldefrag

import scrapy
from scrapy_playwright.page import PageMethod

HANDLER = "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"


class PlaywrightSpider(scrapy.Spider):
    name = "playwright"
    custom_settings = {
        "DOWNLOAD_HANDLERS": {"http": HANDLER},
        "PLAYWRIGHT_LAUNCH_OPTIONS": {
            "executable_path": shutil.which("chromium"),
            "args": ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        },
        "CONCURRENT_REQUESTS_PER_DOMAIN": 4,
        "DOWNLOAD_DELAY": 0,
        "LOG_LEVEL": "WARNING",
    }

    async def start(self):
        yield self.request(self.url)

    def request(self, url):
        wait = PageMethod("wait_for_selector", "main h1")
        return scrapy.Request(url, meta={"playwright": True, "playwright_page_methods": [wait]})

    def parse(self, response):
        yield {"url": response.request.url}
        for href in response.css("a::attr(href)").getall():
            yield self.request(urldefrag(response.urljoin(href)).url)
