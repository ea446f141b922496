"""How many planted copies of real entries are grouped, and whether any two stories are.

    python -m benchmarks.stories [FOLDER_OF_FEEDS]

The default is the sample feeds. Each entry is copied by one outlet for each kind of copy. Then
other outlets print what only looks like a copy, which must stay apart.
"""

import os
import random
import re
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

from benchmarks.entries import Language
from benchmarks.measure import print_header, print_row
from webweft.analysis.search.words import words
from webweft.analysis.stories import MIN_WORDS
from webweft.crawlers.parsing.feeds.document import NotAFeed
from webweft.crawlers.parsing.feeds.reader import read_feed
from webweft.pipelines.items import Entry, iso_time
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.feeds.search import index_some
from webweft.pipelines.store.feeds.stories import group_story
from webweft.pipelines.store.feeds.writer import FeedWriter
from webweft.pipelines.store.runs import ActiveRun

NAMES = ["Ann Lee", "Bo Okafor", "Cy Marsh", "Di Rao", "Ed Novak"]
INTRO = "Our correspondent {} has this for readers this morning."
FOOTER = "This story first appeared in the Herald. Sign up for our free daily newsletter."


def trimmed(text):
    """Cut to 70%, in the middle of a word, but not to less than can be compared."""
    cut = text[: len(text) * 7 // 10]
    return f"{cut}…" if len(words(cut)) > MIN_WORDS + 1 else text


def without_a_paragraph(text):
    paragraphs = text.splitlines()
    if len(paragraphs) > 4:
        del paragraphs[len(paragraphs) // 2]
    return "\n".join(paragraphs)


COPIES = {
    "Another headline and byline": lambda text, name: text,
    "A byline in the text": lambda text, name: f"By {name}\n{text}",
    "Its own introduction": lambda text, name: f"{INTRO.format(name)}\n{text}",
    "Its own footer": lambda text, name: f"{text}\n{FOOTER}",
    "Trimmed": lambda text, name: trimmed(text),
    "A paragraph cut": lambda text, name: without_a_paragraph(text),
    "Introduction, trimmed and footer": lambda text, name: (
        f"{INTRO.format(name)}\n{trimmed(text)}\n{FOOTER}"
    ),
}


def with_another_fact(text, _):
    """Change the name or number that is nearest to the middle."""
    facts = re.finditer(r"(?<=[a-z,] )(?:[A-Z][a-z]+|\d+)(?= [a-z])", text)
    if fact := min(facts, key=lambda each: abs(each.start() - len(text) / 2), default=None):
        other = f"{fact[0]}7" if fact[0].isdigit() else "Quillon"
        return text[: fact.start()] + other + text[fact.end() :]
    return None


def quoting_half(text, another):
    """A story as long as the first, of which half is a quotation from it."""
    quoted = text.split()[: len(text.split()) // 2]
    own = another.split()[: len(quoted)]
    return f"{' '.join(reversed(own))}.\n{' '.join(quoted)}" if len(own) == len(quoted) else None


LOOKALIKES = {"One name or number differs": with_another_fact, "Half is quoted": quoting_half}


def read_samples(folder):
    """Yield the feed, title and text of each entry. One that two files have is given once."""
    seen = set()
    for path in sorted(Path(folder).rglob("*.*")):
        with suppress(NotAFeed):
            for item in read_feed(path.read_bytes(), "http://sample.test/").items:
                text = item.content or item.summary
                if not text or text not in seen:
                    seen.add(text)
                    yield f"http://sample.test/{path.name}", item.title, text


class Newsroom:
    """A store that takes entries as the poller's pipeline does."""

    def __init__(self, store):
        self.run = ActiveRun(store, "feeds", "list", {})
        self.writer, self.feeds = FeedWriter(self.run, "list"), set()

    def add(self, feed, title, text, moment=2e9, group=group_story):
        if feed not in self.feeds:
            self.feeds.add(feed)
            self.writer.add_feed(feed)
        entry = Entry(feed, None, None, title, None, None, iso_time(moment), [], None, [])
        entry.content = text
        self.writer.add_entry(entry)
        group(self.run.store.db, entry)
        return entry


def trial(folder, path):
    """Return the count of real entries, and what was planted and grouped of each kind."""
    rng, samples = random.Random(1), list(read_samples(folder))
    planted, grouped, wrong = Counter(), Counter(), 0
    with closing(Store(path, create=True)) as store:
        room = Newsroom(store)
        with store.transaction():
            originals = [room.add(*sample) for sample in samples]
            wrong += sum(bool(entry.same_as) for entry in originals)
            story_of = {entry.number: entry.number for entry in originals}
            longest = max((entry.content for entry in originals), key=lambda t: len(t.split()))
            for outlet, (kind, copy) in enumerate(COPIES.items()):
                for original in originals:
                    text = copy(original.content, rng.choice(NAMES))
                    lead = original.content.split()[:30]
                    headline = " ".join(rng.sample(lead, min(6, len(lead))))
                    entry = room.add(f"http://outlet{outlet}.test/", headline, text)
                    story_of[entry.number] = original.number
                    wrong += story_of[entry.same_as or entry.number] != original.number
                    if len(words(original.content)) >= MIN_WORDS:
                        planted[kind] += 1
                        grouped[kind] += entry.same_as == original.number
            for kind, change in LOOKALIKES.items():
                for original in originals:
                    if text := change(original.content, longest):
                        feed = f"http://lookalike.test/{sum(planted.values())}"
                        planted[kind] += 1
                        grouped[kind] += bool(room.add(feed, original.title, text).same_as)
        room.run.end("finished", "")
    return len(originals), planted, grouped, wrong


def cost(path, size, group):
    """Return the CPU seconds that an entry of 300 words takes to be stored and indexed."""
    language = Language(1)
    texts = [" ".join(language.text(3) for _ in range(100)) for _ in range(size)]
    with closing(Store(path, create=True)) as store:
        room, began = Newsroom(store), time.process_time()
        for first in range(0, size, 100):
            with store.transaction():
                for number in range(first, first + 100):
                    room.add(f"http://a.test/{number % 50}", "t", texts[number], group=group)
        while index_some(store):
            pass
        seconds = time.process_time() - began
        room.run.end("finished", "")
    return seconds / size


def main():
    folder = sys.argv[1] if sys.argv[1:] else Path(os.environ["WEBWEFT_TEST_DATA"], "feed-samples")
    with tempfile.TemporaryDirectory() as temporary:
        count, planted, grouped, wrong = trial(folder, Path(temporary, "trial.db"))
        print_header(f"Of {count} real entries", "Planted", "Grouped")
        for kind in planted:
            print_row(kind, planted[kind], grouped[kind])
        share = sum(grouped[kind] for kind in COPIES) / sum(planted[kind] for kind in COPIES)
        print(f"\nCopies grouped: {share:.1%}. Entries put in another story's group: {wrong}.\n")
        print_header("Entries", "CPU ms each, to store and index", "With grouping")
        for size in 1000, 10_000:
            without = cost(Path(temporary, f"a{size}.db"), size, lambda *_: None)
            with_it = cost(Path(temporary, f"b{size}.db"), size, group_story)
            print_row(f"{size:,}", f"{1000 * without:.2f}", f"{1000 * with_it:.2f}")


if __name__ == "__main__":
    main()
