"""webweft.toml: a job's arguments, and the rules that ignore problems."""

import pytest

from tests.audit.pages import page, problems
from tests.audit.test_findings import build, prose
from tests.support.server import status


def write(cli, text, name="webweft.toml", **options):
    (path := cli.folder / name).parent.mkdir(exist_ok=True)
    path.write_text(text, **options)


def test_the_command_line_wins_over_a_job_s_table(cli, serve):
    site = serve({"/": page("home", "/a", "/search"), "/a": page("a"), "/search": page("search")})
    config = f'# Käse\n[sitemap]\ndomain = "{site.url}"\nexclude = ["^/search"]\nassets = false\n'
    write(cli, config, encoding="utf-8-sig", newline="\r\n")
    assert cli("crawl", "sitemap").status == 0
    assert cli.pages(site)["/search"]["outcome"] == "skipped"
    assert cli("crawl", "sitemap", "-a", "exclude=^/a").status == 0
    assert [row["outcome"] for row in cli.pages(site).values()] == ["page", "skipped", "page"]


def test_check_reads_a_named_file_whose_paths_are_beside_it(cli):
    build(cli, {"index.html": page("home", "/about/"), "about.html": page("about")})
    write(cli, '[check]\npaths = "../public"\nhost = "github"\nfail-on = "broken"', "ci/links.toml")
    env = {"WEBWEFT_CONFIG": "ci/links.toml"}
    assert cli("check", env=env).status == 1
    assert cli("check", "--host", "netlify", env=env).status == 0
    assert cli("check", env={"WEBWEFT_CONFIG": "none.toml"}).is_one_line_error(2, "none.toml")


def test_an_ignored_page_keeps_its_other_checks(cli, serve):
    site = serve(
        {
            "/": page("home", "/docs/a", "/docs/next/a", "/gone", "/busy"),
            "/docs/a": page("a", "/gone", body=prose("a", 200)),
            "/docs/next/a": page("a", "/gone", "/lost", body=prose("a", 200)),
            "/busy": status(502),
        }
    )
    rules = """
        [[ignore]]
        kind = "duplicate_content"
        url = "^/docs/next/"
        reason = "The next version repeats the current one"
        [[ignore]]
        url = "^/gone$"
        found_on = "^/docs/"
        [[ignore]]
        kind = ["unchecked", "thin_page"]
        [[ignore]]
        kind = "orphan"
    """
    write(cli, rules)
    # A rule for a whole kind does not accept that a part of the site was not read.
    said = cli.map(site, "-s", "RETRY_TIMES=0", fail_on="duplicate_content", expect=3).err
    assert "Ignored by webweft.toml: 4 problems, in 5 places." in said
    assert said.count("matched nothing") == 1
    assert "ignore rule 4 (kind = orphan) matched nothing" in said
    assert problems(cli, site) == [("broken", "/gone", "/"), ("broken", "/lost", "/docs/next/a")]
    write(cli, f'{rules}[[ignore]]\nurl = "/busy"')
    cli.map(site, "-s", "RETRY_TIMES=0", fail_on="duplicate_content")


def test_a_pattern_matches_a_url_as_people_write_it(cli):
    build(cli, {"index.html": page("home", "/k%C3%A4se/", "/my%20file.pdf", "/OLD", "/gone")})
    write(cli, '[[ignore]]\nurl = ["^/käse/", "my file", "(?i)^/old"]', encoding="utf-8")
    assert cli("check", "public").out.count("broken") == 1
    assert cli("check", "public", "--exclude", "gone").status == 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[sitemap]\nexclud = 'a'", ["[sitemap]", "'exclud'", "did you mean 'exclude'"]),
        ("[chek]", ["did you mean 'check'"]),
        ("[check]\nhost = 'netlfy'", ["[check]: host", "did you mean 'netlify'"]),
        ("[sitemap]\nmax_pages = 'many'", ["max_pages", "whole number"]),
        ("[sitemap]\npassword = 'hunter2'", ["environment"]),
        ("[sitemap]\ndomain = 'ann:hunter2@example.com'", ["environment"]),
        ("[check]\nbase = 'https://hunter2@example.com/'", ["environment"]),
        ("[[ignore]]\nauthor = 'Ann'", ["there is no key 'author'"]),
        ("[[ignore]]\nknid = 'broken'", ["rule 1", "did you mean 'kind'"]),
        ("[[ignore]]\nkind = 'borken'", ["did you mean 'broken'"]),
        ("[[ignore]]\nreason = 'Everything'", ["needs a kind"]),
        ("[[ignore]]\nurl = '('", ["regular expression"]),
        ('[[ignore]]\nurl = "\\.pdf"', ["line 2", "single quotes"]),
        ("[ignore]\nkind = 'broken'", ["[[ignore]]"]),
        ("[thresholds]\nlong_titel = 1", ["did you mean 'long_title'"]),
        ("[thresholds]\nlong_title = '70'", ["whole number"]),
    ],
)
def test_a_mistake_is_named_before_anything_is_done(cli, text, words):
    build(cli, {"index.html": page("home")})
    write(cli, text)
    result = cli("check", "public")
    assert result.is_one_line_error(2, "webweft.toml", *words)
    assert "hunter2" not in result.err
    assert not (cli.folder / "webweft.db").exists()
