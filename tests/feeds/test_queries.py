"""What a query finds. FTS5, a test of one text, and the index of saved queries must agree."""

import json
import random
import re
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from webweft.analysis.search import query as parser
from webweft.analysis.search.query import MOST_NESTED, MOST_TERMS, Malformed, Schema
from webweft.analysis.search.saved import SavedQueries
from webweft.analysis.search.snippets import Snippets
from webweft.analysis.search.tree import sought_terms
from webweft.analysis.search.words import Text
from webweft.pipelines.store.feeds.searchable import ENTRIES
from webweft.pipelines.store.fulltext import WordIndex
from webweft.pipelines.store.schema import MIGRATIONS


def parse_query(text):
    return parser.parse_query(text, ENTRIES)


def parse_saved_query(text, warn):
    return parser.parse_saved_query(text, ENTRIES, warn)


def snippets(query):
    return Snippets(sought_terms(parse_query(query)))


def agreed(queries, rows, attributes=None):
    """For each query, the places of the texts that it finds."""
    attributes = attributes or [{"feed": [], "label": []}] * len(rows)
    queries, texts = list(map(parse_query, queries)), list(map(Text, rows, attributes))
    saved = SavedQueries(enumerate(queries))
    matching = list(map(saved.matching, texts))
    index = WordIndex("entry_words", ENTRIES, {"feed": "feed", "label": "label"})
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(next(statement for statement in MIGRATIONS[1] if "fts5" in statement))
        db.execute("CREATE TABLE rows (id INTEGER PRIMARY KEY, feed, label)")
        for place, each in enumerate(attributes):
            values = place, json.dumps(each["feed"]), json.dumps(each["label"])
            db.execute("INSERT INTO rows VALUES (?, ?, ?)", values)
        index.add(db, enumerate(rows))
        found = []
        for query in queries:
            sql, values = index.condition(db, query)
            selected = db.execute(f"SELECT id FROM rows WHERE {sql} ORDER BY id", values)
            found.append([place for [place] in selected])
    for number, (query, places) in enumerate(zip(queries, found, strict=True)):
        assert places == [place for place, text in enumerate(texts) if query.matches(text)], query
        assert places == [place for place, hits in enumerate(matching) if number in hits], query
    return found


@pytest.mark.parametrize(
    ("query", "found", "not_found"),
    [
        ("C++", "Modern c++20 tricks", "C and C# compared"),
        ("C", "Plain C, again", "C++ only"),
        ("c#", "C# 12", "c #12"),
        ("AT&T", "at&t's network", "meet at T junction"),
        ("johnson", "Johnson&Johnson", "Johnsons"),
        ("disney", "On Disney+ now", "Disneyland"),
        ("Disney+", "On Disney+ now", "On Disney now"),
        ("covid-19", "COVID\u201119 cases", "19 covid cases"),
        ("node.js", "Node.js 30", "node and js"),
        ("cafe", "CAFÉ", "cafeteria"),
        ("Café", "cafe\u0301", "caff"),
        ("strasse lodz", "Straße in Łódź", "Straße"),
        ("istanbul", "İSTANBUL", "stanbul"),
        ("acme", "Acme™ anvils", "acmes"),
        ("Αθήνα", "ΑΘΗΝΑ", "Αθηναϊκός"),
        ("東京", "明日は東京都で", "京都の東"),
        ("東京", "東京", "関東、京都"),
        ("热泵 补贴", "政府为热泵提供补贴", "政府为热水泵提供补贴"),
        ("ガス", "都市ｶﾞｽの料金", "カスタム"),
        ("iPhone発売", "新型iPhone発売へ", "iPhoneの発売"),
        ("서울", "서울에서", "울서"),
        ("किताब", "यह किताब है।", "यह कातिब है"),
        ('"heat pump"', "a Heat  pump.", "pump heat"),
        ("\u201cheat pump\u201d", "heat-pump", "heat the pump"),
        ('"heat pu"*', "heat pumps", "heated pumps"),
        ("subsid*", "Subsidies", "subsist"),
        ("cats and dogs", "dogs, cats", "cats and mice"),
        ("acme && globex", "Globex buys Acme", "acme"),
        ("Johnson & Sons", "Johnson and Sons", "Johnson"),
        ("acme or globex", "Globex", "this or that"),
        ("acme|globex", "Globex", "initech"),
        ('(acme || "big corp") And title:x or y', "y", "acme"),
        ('"trick or treat"', "Trick or treat", "treat"),
        ("Portland or", "Portland, OR", "Portland"),
        ('"do not track" "NEAR" "re:Invent"', "re:Invent, near Do Not Track", "do track"),
        ("hotels near me", "near me: hotels", "hotels for me"),
        ("Mission: Impossible at 10:30", "At 10:30, Mission Impossible", "Mission at 10:30"),
        ("https://a.test/b?c=d,e", "see https://a.test/b?c=d,e", "a.test"),
        ("a b OR c", "c", "b"),
        ("a (b OR c)", "c a", "c"),
        ("a AND NOT b", "a", "a b"),
        ("NOT b a", "a", "a b"),
        ('a -"b c"', "a c b", "a b c"),
        ("Rust - the book", "the Rust book", "the book"),
        ("acme NEAR/2 heaters", "Heaters sold by Acme", "Acme sells no good heaters"),
        ('"heat pump" near/0 grant*', "grants: heat pump", "heat pump and grants"),
        ("acme NEAR heaters", f"acme {'x ' * 10}heaters", f"acme {'x ' * 11}heaters"),
        ("(a OR b) NEAR/1 c NEAR/1 d", "b x c x d", "b x c x x d"),
        ("std::vector", "a std::vector<int>", "vector std"),
    ],
)
def test_a_query_finds_what_was_meant(query, found, not_found):
    assert agreed([query], [("", "", "", found), ("", "", "", not_found)]) == [[0]]
    assert snippets(query).of([f"{'ß word ' * 30}{found}"]).found in " ".join(found.split())
    assert snippets(query).of([found]).found


def test_a_field_holds_for_what_follows_it_and_no_phrase_spans_two():
    texts = [("heat", "ann", "pump", "solar"), ("solar pump", "", "", "ann heat")]
    queries = ["title:heat", "Title: (pump OR x) heat", "author:ann", '"pump solar"', "title:sol*"]
    assert agreed(queries, texts) == [[0], [1], [0], [], [1]]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("", "1, it is empty"),
        ('heat "pump', "6, this quotation mark is never closed"),
        ("a (b OR c", "3, this ( is never closed"),
        ("a b) c", "4, this ) closes nothing"),
        ("a AND", "3, AND needs a word after it"),
        ("a OR OR b", "3, OR needs a word after it"),
        ("OR a", "1, OR needs a word before it"),
        ("a OR NOT b", "6, NOT needs something"),
        ("a ()", "3, ( needs a word after it"),
        ("title:", "1, title: needs a word"),
        ("a *ing", "3, * can only end a word"),
        ("a OR ?!", "6, ?! has no letter"),
        ("a NEAR (b c)", "3, NEAR joins words"),
        ("a NEAR/5 label:b", "3, NEAR joins words"),
        ("title:a NEAR author:b", "9, NEAR cannot join"),
        ("NEAR/5 a", "1, NEAR/5 needs a word before"),
        ("a NEAR", "3, NEAR needs a word after"),
        (f"a NEAR/{'9' * 5000} b", "3, NEAR reaches over at most"),
        ("label:new*", "7, label: takes a name"),
        ("(" * 500, "10, it is nested"),
    ],
)
def test_a_malformed_query_names_the_place(query, message):
    with pytest.raises(Malformed) as raised:
        parse_query(query)
    assert str(raised.value).startswith(f"at character {message}")


@pytest.mark.parametrize(
    ("query", "word", "meant"),
    [
        ("acme ONEAR/5 heaters", "ONEAR/5", "heaters by acme"),
        ("NEAR(acme heaters)", "NEAR", "heaters by acme"),
        ("acme w/3 heaters", "w/3", "heaters by acme"),
        ("acme /s heaters", "/s", "heaters by acme"),
        ("acme ADJ2 heaters", "ADJ2", "acme heaters"),
        ("acme AROUND(4) heaters", "AROUND(4)", "heaters by acme"),
        ('"acme heaters"~5', "~5", "acme heaters"),
        ("acme^2 heaters", "^2", "acme heaters"),
        ("acme not jobs", "not", "acme"),
        ("acme and not jobs", "not", "acme"),
        ("do not track", "not", "do not track"),
        ("acme BUT NOT jobs", "BUT NOT", "acme"),
        ("acme ANDNOT jobs", "ANDNOT", "acme"),
        ("acme !jobs", "!", "acme"),
        ("acme \u2013jobs", "\u2013", "acme"),
        ("acme -2024", "-2024", "acme"),
        ("acme XOR globex", "XOR", "globex"),
        ("acme,globex", ",", "globex"),
        ("wom?n", "wom?n", "women"),
        ("acme source:wire", "source:", "acme"),
        ("acme Source: wire", "Source:", "acme"),
        ('tag:"Big News" AND acme', "tag:", "acme"),
        ("acme AND (site:a.test OR site:b.test) NOT jobs", "site:", "acme"),
        ("acme NOT lang:de", "lang:", "acme"),
        ("acme -site:a.test", "site:", "acme"),
        ("acme date:[2020 TO 2022]", "date:", "acme"),
        ("acme label=news", "label=", "acme"),
        ("intitle:acme", "intitle:", "acme"),
        ("titel:acme", "titel:", "acme"),
        ("content: (acme or globex)", "content:", "globex"),
        ("title=acme", "title=", "acme"),
    ],
)
def test_another_engine_s_syntax_is_named_and_a_saved_query_still_matches(query, word, meant):
    with pytest.raises(Malformed) as raised:
        parse_query(query)
    assert str(raised.value).startswith(f"at character {query.index(word) + 1}, {word!r} ")
    warnings = []
    saved = parse_saved_query(query, warnings.append)
    assert [str(raised.value) in warning for warning in warnings] == [True]
    assert saved.matches(Text(["", "", "", meant]))
    assert not saved.matches(Text(["", "", "", "something else"]))


def test_a_saved_query_with_a_misplaced_near_still_matches():
    warnings = []
    saved = parse_saved_query("(a AND b) NEAR/5 c", warnings.append)
    assert (len(warnings), saved.matches(Text(["", "", "", "c b a"]))) == (1, True)


def test_filters_choose_by_feed_and_label():
    attributes = [
        {"feed": ["https://a.test/rss?token=REDACTED", "The Wire"], "label": ["Big News", "C++"]},
        {"feed": ["https://a.test/rss/2", "Post"], "label": ["Big"]},
    ]
    queries = {
        "x feed:wire": [0],
        'Label: "big  news"': [0],
        "label:(big OR c++)": [0, 1],
        "x -label:big": [0],
        "y OR feed:post": [1],
        "feed:https://me:pw@a.test/rss?token=abc,d": [0],
        "feed:https://a.test/rss": [],
        "feed:https://a.test/": [0, 1],
        "wire OR big": [],
    }
    assert agreed(queries, [("x", "", "", "")] * 2, attributes) == list(queries.values())


def test_another_kind_of_document_has_its_own_fields():
    pages = Schema(("title", "content"), ("title", "content"))
    assert parser.parse_query("content:a", pages).matches(Text(["b", "a"]))
    with pytest.raises(Malformed, match="'label:' is not a field: the fields are title:, content:"):
        parser.parse_query("a label:b", pages)


def test_passages_show_the_terms_by_which_a_text_matches():
    filler = "Straße… word " * 40
    text = f"acme {filler} tea {filler} Acme was fined. {filler} CAFÉS"
    query = parse_query("(acme NEAR/2 fined cafe*) OR (tea coffee)")
    passages = Snippets(sought_terms(query, Text([text]))).passages([text])
    assert [passage[1::2] for passage in passages] == [["Acme", "fined"], ["CAFÉS"]]


def test_the_largest_queries_suit_fts5():
    nested = "x"
    for _ in range(MOST_NESTED):
        nested = f"a OR b c NOT d NOT ({nested})"
    filtered = nested.replace("(x)", "label:x").replace(" d ", " d NEAR e ")
    wide = " ".join(f"(a OR w{n})" for n in range(MOST_TERMS // 2))
    assert agreed([nested, filtered, wide], [("a", "", "", "")]) == [[0], [0], [0]]


def test_random_queries_agree():
    rng = random.Random(7)
    vocabulary = ["a", "ab", "abc", "b", "Bé", "be", "c++", "c", "x&y", "東", "東京", "x", "1-2"]

    def some(most):
        return " ".join(rng.choices(vocabulary, k=rng.randint(1, most)))

    def term():
        return rng.choice([some(1), some(1), f'"{some(3)}"']) + rng.choice(["", "", "*"])

    def query(depth):
        if not depth or rng.random() < 0.3:
            near = f"{term()} NEAR/{rng.randrange(3)} {term()}"
            leaf = rng.choice([term(), term(), near, f"label:{rng.choice('pq')}"])
            return rng.choice(["", "", "", "title:", "author:"]) + leaf
        joint = rng.choice([" ", " AND ", " OR ", " OR ", " NOT "])
        return f"({joint.join(query(depth - 1) for _ in range(rng.randint(2, 4)))})"

    texts = [(some(2), some(1), some(2), some(6)) for _ in range(60)]
    attributes = [{"feed": [], "label": rng.sample("pqr", 1)} for _ in texts]
    found = agreed([query(rng.randint(0, 3)) for _ in range(600)], texts, attributes)
    assert sum(0 < len(places) < len(texts) for places in found) > 200


@given(st.text(st.sampled_from('ab "()*-:&|!~,+#\0é東') | st.characters(), max_size=12))
def test_any_text_is_a_query_or_is_refused(text):
    try:
        parse_saved_query(text, lambda warning: None)
        parse_query(text)
    except Malformed:
        return
    agreed([text], [(text, "", "", text), ("a", "", "", "b")])
    assert str(snippets(text).of([text])) == re.sub(r"\s+", " ", text)
