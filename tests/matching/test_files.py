"""From the text of the files to the text of the output, in this process."""

import csv
import io
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from webweft.analysis.matching.index import build_index
from webweft.pipelines.errors import BadInput
from webweft.pipelines.inputs.source import Source
from webweft.pipelines.matching.formats import write_matches
from webweft.pipelines.matching.inputs import Reader
from webweft.pipelines.matching.tables import Subscriber, read_subscribers
from webweft.pipelines.matching.timestamps import Since
from webweft.pipelines.output.files import Output

ITEMS = "id,timestamp,label_ids\n1,2,2|4|6\n2,1,5\n3,3,6\n"
SUBSCRIBERS = "id,label_ids\n1,5|6\n2,2\n3,2|6\n"
OUTPUT = "subscriber_id,item_ids\n1,2|1|3\n2,1\n3,1|3\n"


def match(items=ITEMS, subscribers=SUBSCRIBERS, labels=None, since=None, limit=None, form="csv"):
    with tempfile.TemporaryDirectory() as folder:

        def saved(name, text):
            Path(folder, name).write_bytes(text.encode())
            return f"{folder}/{name}"

        reader = Reader(labels and saved("labels.csv", labels), lambda text: None)
        items = reader.items(Source(saved("items.csv", items)), since and Since.parse(since))
        subscribers = reader.subscribers(Source(saved("subscribers.csv", subscribers)))
        index = build_index(items.labels, reader.vocabulary.size, limit)
        output = Output(Path(folder, "output"), form)
        write_matches(output, index, items, subscribers, lambda tally: None)
        return output.path.read_bytes().decode()


def as_csv(rows, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(rows)
    return text.getvalue()


def twin(items, subscribers, since, limit):
    items = sorted((item for item in items if item[1] >= since), key=lambda item: item[1::-1])
    return [
        (name, [item for item, _, labels in items if set(labels) & set(wanted)][-limit:])
        for name, wanted in sorted(subscribers)
    ]


def texts(*alphabet):
    return st.lists(st.sampled_from(alphabet), max_size=6).map(lambda parts: f"<{''.join(parts)}>")


names = texts(
    "a", "B", "0", ",", ";", '"', "\\", "\n", "\r", "\t", " ", "é", "語", "🧵", "=", "long name"
)
label_lists = st.lists(st.sampled_from(["7", "07", "a b", "A B", "x,y", '"', "é" * 9]), max_size=3)


@given(
    items=st.lists(st.tuples(names, st.integers(-3, 3), label_lists), unique_by=lambda row: row[0]),
    subscribers=st.lists(st.tuples(names, label_lists), unique_by=lambda row: row[0]),
    since=st.integers(-6, 3),
    limit=st.integers(1, 8),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_text_gives_what_the_twin_gives(items, subscribers, since, limit, **dialect):
    files = [
        as_csv([header, *[[*row[:-1], "|".join([*row[-1], ""])] for row in rows]], **dialect)
        for header, rows in [
            (["id", "timestamp", "label_ids"], items),
            (["id", "label_ids"], subscribers),
        ]
    ]
    outputs = {
        form: match(*files, since=str(since), limit=limit, form=form)
        for form in ("csv", "jsonl", "json")
    }
    expected = twin(items, subscribers, since, limit)
    rows = [as_csv([[name, "|".join(ids)]]).removesuffix("\r\n") + "\n" for name, ids in expected]
    assert outputs["csv"] == "subscriber_id,item_ids\n" + "".join(rows)
    objects = [{"subscriber_id": name, "item_ids": ids} for name, ids in expected]
    assert list(map(json.loads, outputs["jsonl"].split("\n")[:-1])) == objects
    assert json.loads(outputs["json"]) == objects


@pytest.mark.parametrize(
    "items",
    [
        "\ufeff" + ITEMS.replace("\n", "\r\n"),
        ITEMS.replace("\n", "\r"),
        ITEMS.rstrip(),
        "Our items\n\n" + ITEMS.replace("\n", "\n\n,,\n"),
        ITEMS.replace(",", " , ").replace("|", "\xa0| ").title(),
        "Label IDs;note;Timestamp;Item ID\n6||2|2|;x;2;1\n5;;1,5;2\n6;;3;3\n",
        '{"id": 1, "timestamp": 2, "label_ids": [2, 4, 6]}\n'
        '{"id": 2, "timestamp": 1, "label_ids": "5"}\n'
        '{"id": "3", "timestamp": 3, "label_ids": [6]}',
    ],
)
def test_files_as_people_save_them(items):
    assert match(items) == OUTPUT


@pytest.mark.parametrize(
    "ordered",
    [
        "2 9 10",
        "-10 -9 0 +3 007 7 10",
        "007 07 7 10",
        f"9 {2**63} {2**63 + 1} {'1' * 5000}",
        "10 9 B a é",
        "1.5 10 2",
        "10 1_1 9",
        "10 9 ٣",
    ],
)
def test_ids_sort_as_numbers_only_if_all_are_integers(ordered, tmp_path):
    ids = ordered.split()
    items = "id,timestamp,label_ids\n" + "".join(f"{name},5,x\n" for name in reversed(ids))
    subscribers = "id,label_ids\n" + "".join(f"{name},x\n" for name in reversed(ids))
    assert match(items, subscribers).split()[1:] == [f"{name},{'|'.join(ids)}" for name in ids]
    (tmp_path / "s.csv").write_text(subscribers, encoding="utf-8")
    assert read_subscribers(tmp_path / "s.csv") == [Subscriber(name, ("x",)) for name in ids]


def in_time_order(timestamps, since=None):
    """The timestamps' positions. Ties go to the last, so that a false tie shows."""
    rows = [f"{-place},{text},x\n" for place, text in enumerate(timestamps)]
    output = match("id,timestamp,label_ids\n" + "".join(rows), "id,label_ids\ns,x\n", since=since)
    return [-int(name) for name in output.split()[1].removeprefix("s,").split("|") if name]


RISING = [
    "-1.5 0 2e-3 9 10",
    "99999999999 100000000000 100000000000000",
    "1700000000000000001 1700000000000000002 1700000000000000003",
    "1700000000.000000001 1700000000.000000002",
    "2024-03-01T12:00+05:00 2024-03-01T08:00Z 2024-03-01T08:30 2024-03-02",
    "2024-03-01T00:00:00.000001Z 2024-03-01T00:00:00.000001001Z 2024-03-01T00:00:00.00000101Z",
    "1700000000000 1700000001 2024-01-01 1800000000000000001 1800000000000000002",
    "20231231 20240101",
    "45290.5 45291 45376.375",
    "2023-12-31 45292 2024-01-02",
]


@pytest.mark.parametrize("rising", RISING)
def test_timestamps_are_compared_to_their_last_digit(rising):
    timestamps = rising.split()
    places = list(range(len(timestamps)))
    assert in_time_order(timestamps) == places
    for place, since in enumerate(timestamps):
        assert in_time_order(timestamps, since) == places[place:]


def test_one_instant_spelled_in_many_ways_is_a_tie():
    spellings = [
        "2024-01-01T00:00:00.5Z",
        "1704067200.5",
        "2024-01-01T01:00:00.500000000+01:00",
        "1704067200500",
    ]
    assert in_time_order(spellings) == [3, 2, 1, 0]


@pytest.mark.parametrize(
    ("timestamps", "since"),
    [
        ("1704067199 1704067200", "2024-01-01"),
        ("1704067199999 1704067200000", "2024-01-01"),
        ("1704067199999999999 1704067200000000000", "2024-01-01"),
        ("1704067199999 1704067200000", "1704067200"),
        ("2023-12-31 2024-01-01", "1704067200"),
        ("2023-12-31 2024-01-01", "20240101"),
        ("20231231 20240101", "2024-01-01"),
        ("45291.9 45292", "2024-01-01"),
        ('"45291,9" "45292,0"', "45292"),
    ],
)
def test_since_may_be_spelled_otherwise_than_the_column(timestamps, since):
    assert in_time_order(timestamps.split(), since) == [1]


def test_files_with_no_rows_or_no_labels():
    assert match("id,timestamp,label_ids\n") == "subscriber_id,item_ids\n1,\n2,\n3,\n"
    assert match(subscribers="id,label_ids\n") == "subscriber_id,item_ids\n"
    assert match("id,timestamp,label_ids\n1,1,\n", "id,label_ids\n1,\n").split()[1:] == ["1,"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"items": ITEMS + "\n2,9,\n"}, "items.csv, line 6: the id '2' is also on line 3"),
        ({"subscribers": SUBSCRIBERS + "1,\n"}, "subscribers.csv, line 5: the id '1' is also"),
        ({"items": ITEMS + "a|b,9,\n"}, "items.csv, line 5: the id 'a|b' holds '|'"),
        ({"items": ITEMS + "4,soon,2\n"}, "items.csv, line 5: timestamp 'soon' is not a time"),
        ({"items": ITEMS + "4,nan,2\n"}, "items.csv, line 5: timestamp 'nan' is not a time"),
        ({"items": ITEMS + "4,,2\n"}, "items.csv, line 5: timestamp is empty"),
        ({"items": ITEMS + ",4,2\n"}, "items.csv, line 5: id is empty"),
        ({"items": ITEMS + "4,4,2,6\n"}, "items.csv, line 5: 4 cells"),
        *(
            ({"subscribers": f'id,labels\n1,2\n2,"{cell}"\n'}, "could be one name or a list")
            for cell in ("5,6", "5; 6", "5\n6", "['5']", "{5}")
        ),
        ({"items": SUBSCRIBERS}, "has no column 'timestamp'"),
        ({"labels": "id\n2\n4\n6\n"}, "items.csv, line 3: the label '5' is not in"),
        ({"labels": "id\n"}, "items.csv, line 2: the label '2' is not in"),
        ({"labels": "id\n2\n4\n2\n"}, "labels.csv, line 4: the id '2' is also on line 2"),
        ({"labels": "id,name\n2|4,x\n"}, "labels.csv, line 2: the id '2|4' holds '|'"),
        (
            {"labels": "id\n2\n4\n5\n6\n", "subscribers": 'id,label_ids\n"a\nb",\nc,02|2\n'},
            "subscribers.csv, line 4: the label '02' is not in",
        ),
    ],
)
def test_bad_input_is_named_with_its_file_and_line(files, message):
    with pytest.raises(BadInput) as caught:
        match(**files)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("subscribers", "labels"),
    [
        ('id,labels\ns,"Nice, France|"\n', None),
        ('id,labels\ns,"Nice, France"\n', 'id\n"Nice, France"\ncafe\u0301\n'),
        ('{"id": "s", "labels": ["Nice, France"]}', None),
        ("id,labels\ns,cafe\u0301\n", None),
    ],
)
def test_a_label_with_a_comma_or_an_accent(subscribers, labels):
    items = 'id,timestamp,labels\n1,1,"Nice, France|café"\n'
    assert match(items, subscribers, labels).split()[1:] == ["s,1"]


def test_a_database_s_null_is_no_label():
    items, subscribers = "id,timestamp,labels\n1,1,NULL\n2,2,NA\n", "id,labels\ns,NULL\nt,NA\n"
    assert match(items, subscribers).split()[1:] == ["s,", "t,2"]


@pytest.mark.parametrize(
    ("wanted", "meant"),
    [
        ("7", "007"),
        ("12.0", "12"),
        ("NEWS", "news"),
        ("x, news", "news"),
        ("8", None),
        ("12", None),
    ],
)
def test_a_label_that_is_spelled_otherwise_in_the_items(tmp_path, wanted, meant):
    (tmp_path / "i").write_text("id,timestamp,labels\n1,1,007|12|news\n")
    (tmp_path / "s").write_text(f'id,labels\n1,"other|{wanted}"\n')
    reader = Reader(None, lambda text: None)
    reader.items(Source(tmp_path / "i"))
    reader.subscribers(Source(tmp_path / "s"))
    assert reader.near_miss() == (meant and (wanted, meant))


def test_a_file_of_many_parts():
    rows = [f"{n},{-n},{'|'.join(f'{n % 1000}-{k}' for k in range(30))}\n" for n in range(15_000)]
    items, subscribers = "id,timestamp,label_ids\n" + "".join(rows), "id,label_ids\ns,7-0|7-29\n"
    assert match(items, subscribers).split()[1] == "s," + "|".join(
        map(str, range(14_007, 0, -1000))
    )
    labels = "id\n" + "".join(f"{n}-{k}\n" for n in range(1000) for k in range(30))
    with pytest.raises(BadInput, match="line 15002: the label 'new'"):
        match(items + "x,0,7-0|new\n", subscribers, labels)
