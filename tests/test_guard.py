import pytest

from tests.support.cli import read_csv
from tests.support.server import Reply, links, redirect
from webweft.crawlers.download.guard import AddressGuard, is_public
from webweft.crawlers.parsing.urls import origin_of

NON_PUBLIC = """
    127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 192.0.0.192 224.0.0.1
    255.255.255.255 :: ::1 fe80::1 fc00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1
    64:ff9b::10.0.0.1 2002:a00:1::
"""


@pytest.mark.parametrize("address", NON_PUBLIC.split())
def test_non_public_addresses(address):
    assert not is_public(address)


@pytest.mark.parametrize(
    "address", ["8.8.8.8", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::8.8.8.8"]
)
def test_public_addresses(address):
    assert is_public(address)


def test_only_what_the_user_named_may_be_private():
    guard = AddressGuard([origin_of("http://wiki.corp")])

    def allows(url, address):
        return guard.allows(origin_of(url), address)

    assert allows("http://wiki.corp", "10.0.0.1")
    assert allows("https://wiki.corp", "10.0.0.1")
    assert allows("https://www.wiki.corp", "10.0.0.1")
    assert allows("http://anywhere.test:81", "8.8.8.8")
    assert not allows("http://wiki.corp:8080", "10.0.0.1")
    assert not allows("http://admin.wiki.corp", "10.0.0.2")
    assert not allows("http://otherwiki.corp", "10.0.0.1")
    assert not allows("http://10.0.0.1", "10.0.0.1")


def test_a_redirect_of_robots_txt_does_not_reach_a_second_server(cli, serve):
    private = serve({})
    site = serve({"/": "<p>", "/robots.txt": redirect(f"http://localhost:{private.port}/")})
    assert cli.map(site).outcomes == {"/": "page"}
    assert not private.seen

    cli.map(site, env={"WEBWEFT_PRIVATE_HOSTS": f"localhost:{private.port}"})
    assert private.hits == {"/": 1}


FOLLOWER = """
import scrapy

class Follower(scrapy.Spider):
    name = "follower"
    body_types = ["text/html"]

    async def start(self):
        yield scrapy.Request(self.url + "/")

    def parse(self, response):
        yield {"url": response.url, "size": len(response.body)}
        for href in response.css("a::attr(href)").getall() if response.body else []:
            yield response.follow(href)
"""


def test_any_spider_gets_the_guard_one_identity_and_the_mime_filter(cli, serve, tmp_path):
    private = serve({})
    (tmp_path / "secret.html").write_text("<p>secret")
    hrefs = ["/p?b=2&a=1", "/p?b=2&a=1&utm_source=x", "/data", "/away", private.url]
    site = serve(
        {
            "/": links(*hrefs, (tmp_path / "secret.html").as_uri()),
            "/p?b=2&a=1": redirect("/p?a=1&b=2"),
            "/p?a=1&b=2": "<p>",
            "/data": Reply(b"x" * 100, type="application/zip"),
            "/away": redirect(private.url),
        }
    )
    (tmp_path / "follower.py").write_text(FOLLOWER)
    cli("runspider", "follower.py", "-a", f"url={site.url}", "-O", "out.csv", "--nolog")
    sizes = {
        row["url"].removeprefix(site.url): row["size"] for row in read_csv(tmp_path / "out.csv")
    }
    assert sizes.keys() == {"/", "/p?a=1&b=2", "/data"}
    assert sizes["/data"] == "0"
    assert max(site.hits.values()) == 1
    assert not private.seen


BAKER = """
import scrapy

class Baker(scrapy.Spider):
    name = "baker"

    async def start(self):
        yield scrapy.Request(self.url + "/first", cookies={"a": "1"}, meta={"cookiejar": 1})

    def parse(self, response):
        for jar in (1, 2):
            yield response.follow(f"/jar{jar}", lambda _: 1 / 0, meta={"cookiejar": jar})
"""


def test_any_spider_has_its_cookie_jars_and_an_honest_status(cli, serve, tmp_path):
    site = serve({"*": ""})
    (tmp_path / "baker.py").write_text(BAKER)
    assert cli("runspider", "baker.py", "-a", f"url={site.url}", "--nolog").status == 3
    cookies = {seen.path: seen.headers["Cookie"] for seen in site.seen}
    assert (cookies["/first"], cookies["/jar1"], cookies["/jar2"]) == ("a=1", "a=1", None)
