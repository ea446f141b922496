"""`report` and `serve` from outside a browser."""

from contextlib import closing
from http.client import HTTPConnection

from tests.support.server import links


def ask(server, method="GET", path="/", **headers):
    with closing(HTTPConnection("127.0.0.1", server.port)) as connection:
        connection.request(
            method, path, headers={k.replace("_", "-"): v for k, v in headers.items()}
        )
        reply = connection.getresponse()
        reply.text = reply.read().decode()
        return reply


def test_serve_answers_only_its_own_names_and_only_reads(cli, serve, viewer):
    site = serve({"/": links("/lost")})
    cli.map(site)
    stored = (cli.folder / "webweft.db").read_bytes()
    server = viewer()
    for host in (f"127.0.0.1:{server.port}", "LOCALHOST:9000", "[::1]"):
        assert "/lost" in ask(server, Host=host).text
    for host in ("other.test", f"localhost.other.test:{server.port}", "127.0.0.1@other.test", ""):
        reply = ask(server, Host=host)
        assert reply.status in (400, 403)
        assert "/lost" not in reply.text
    assert [ask(server, method).status for method in ("POST", "PUT", "DELETE")] == [405] * 3
    assert ask(server, path="/webweft.db").status == 404
    assert ask(server, If_None_Match=ask(server).headers["ETag"]).status == 304
    assert (cli.folder / "webweft.db").read_bytes() == stored


def test_serve_outlasts_a_store_that_is_spoiled_or_deleted(cli, serve, viewer):
    cli.map(serve({"/": links("/lost")}))
    server, store = viewer(), cli.folder / "webweft.db"
    assert "/lost" in ask(server).text
    store.write_text("no database " * 100)
    assert "is not a webweft store" in ask(server).text
    store.unlink()
    assert "Nothing here yet" in ask(server).text
    assert not store.exists()


def test_mistakes_with_serve(cli, serve):
    assert cli("serve", "--port", "70000").is_one_line_error(2, "65535")
    site = serve({"/": "<p>"})
    cli.map(site)
    assert cli("serve", "--port", site.port).is_one_line_error(3, "in use", "--port 0")
    assert cli("serve", "-s", "WEBWEFT_STORE=pages.csv").is_one_line_error(2, "not a webweft store")


def test_mistakes_with_report_leave_an_earlier_one(cli, serve):
    earlier = cli.folder / "report.html"
    earlier.write_text("earlier")
    assert cli("report", "-O", earlier).is_one_line_error(2, "no store")
    cli.map(serve({}), expect=3)
    assert cli("report", "-O", earlier, "--run", "7").is_one_line_error(2, "no run 7")
    assert cli("report", "-O", "report.pdf").is_one_line_error(2, ".html")
    assert earlier.read_text() == "earlier"


def test_without_a_file_the_report_goes_to_a_pipe(cli, serve):
    cli.map(serve({"/": links("/lost")}))
    result = cli("report")
    assert result.out.startswith("<!doctype html>")
    assert "Reading run 1: sitemap" in result.err
