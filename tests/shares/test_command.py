import json

import pytest

from tests.support.cli import read_csv

EXAMPLE = [("U1", "D1"), ("U2", "D1"), ("U1", "D2"), ("U2", "D2"), ("U3", "D2")]
EXAMPLE += [("U3", "D3"), ("U4", "D3")]
CLEAN = "user,link,timestamp\n" + "".join(f"{u},{d},{n}\n" for n, (u, d) in enumerate(EXAMPLE))


def spear(cli, text, *words):
    return cli("spear", "-", *words, stdin=text)


def test_the_authors_example_with_its_reasons(cli):
    result = spear(cli, CLEAN, "--method", "classic", "--top", 2, "-O", "ranks.csv")
    assert [line.split() for line in result.out.splitlines()] == [
        ["rank", "expertise", "links", "found", "first", "followers", "user"],
        ["1", "0.422", "2", "2", "3", "U1"],
        ["2", "0.328", "2", "0", "1", "U2"],
        [],
        ["rank", "quality", "sharers", "found", "by", "link"],
        ["1", "0.527", "3", "U1", "D2"],
        ["2", "0.346", "2", "U1", "D1"],
    ]
    rows = read_csv(cli.folder / "ranks.csv")
    assert [(r["kind"], r["id"], round(float(r["score"]), 8), r["rank"]) for r in rows] == [
        ("user", "U1", 0.42154381, "1"),
        ("user", "U2", 0.32808641, "2"),
        ("user", "U3", 0.21227046, "3"),
        ("user", "U4", 0.03809933, "4"),
        ("link", "D2", 0.52695009, "1"),
        ("link", "D1", 0.34629657, "2"),
        ("link", "D3", 0.12675334, "3"),
    ]


def test_json_lines_with_tags_and_dates_give_the_same_ranks(cli):
    records = [
        {"user": user, "url": link, "timestamp": f"2024-03-0{n + 1}", "tags": ["a", "#Horror"]}
        for n, (user, link) in enumerate(EXAMPLE)
    ]
    records.append({"user": "U9", "url": "D1", "timestamp": 0, "tags": "horror film", "source": {}})
    text = "\n".join(map(json.dumps, reversed(records)))
    assert spear(cli, text, "--topic", "horror", "-O", "-").out == spear(cli, CLEAN, "-O", "-").out


def test_own_ids_come_out_as_typed_and_web_text_stays_escaped(cli):
    text = "user,link,timestamp\n@ann,007,1\n'=1+1,007,1\n-5,007,2\n"
    rows = read_csv(spear(cli, text, "-O", "-").out)
    assert [(r["id"], r["rank"]) for r in rows] == [
        *(("'=1+1", "1"), ("@ann", "1"), ("-5", "3"), ("007", "1"))
    ]
    assert json.loads(spear(cli, text, "-O", "-:json").out)[0]["id"] == "=1+1"
    text = '[{"user":"=1+1","link":"a","timestamp":1}, {"user":"@ann","link":"a","timestamp":2}]'
    assert [r["id"] for r in read_csv(spear(cli, text, "-O", "-").out)] == ["'=1+1", "@ann", "a"]


def test_it_says_when_there_is_too_little_evidence(cli):
    result = spear(cli, "user,link,timestamp\na,x,1\na,x,2\nb,y,3\n")
    assert (result.status, result.out) == (0, "")
    assert "too little evidence" in result.err


def test_it_says_when_the_scores_do_not_converge(cli):
    rows = [
        f"{link}{n},{link},0\n" for link, size in (("a", 1000), ("b", 999)) for n in range(size)
    ]
    result = spear(cli, "user,link,timestamp\n" + "".join(rows), "--method", "hits")
    assert "did not converge" in result.err
    assert "no chain of shared links to the first: 999" in result.err


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        ("user,link,timestamp\n", [], "no activities"),
        (CLEAN + "U5,D1,soon\n", [], "line 9: timestamp 'soon' is not a time"),
        (CLEAN, ["--topic", "horror"], "it has no tags"),
        ("user,link,timestamp,tags\na,b,1,horror\n", ["--topic", "horor"], "tags are horror"),
    ],
)
def test_bad_input_leaves_an_earlier_output(cli, text, words, message):
    (cli.folder / "ranks.csv").write_text("kept")
    assert spear(cli, text, *words, "-O", "ranks.csv").is_one_line_error(2, message)
    assert (cli.folder / "ranks.csv").read_text() == "kept"


def test_the_input_is_not_overwritten(cli):
    (cli.folder / "a.csv").write_text(CLEAN)
    assert cli("spear", "a.csv", "-O", "./a.csv").is_one_line_error(2, "is an input")
