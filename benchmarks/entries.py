"""Generated articles and queries. Words are as frequent as Zipf's law has them."""

import random
from itertools import accumulate, count, islice, product

from webweft.pipelines.items import Entry, iso_time

VOCABULARY = 50_000
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


class Language:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        short = ("".join(parts) for size in count(1) for parts in product(_SYLLABLES, repeat=size))
        # As in English, the commonest words are short, and the length of the rest says little.
        words = dict.fromkeys(islice(short, 200))
        while len(words) < VOCABULARY:
            words["".join(rng.choices(_SYLLABLES, k=rng.randint(2, 5)))] = None
        self.words = list(words)
        weights = list(accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))
        self._stream = rng.choices(self.words, cum_weights=weights, k=3_000_000)

    def text(self, size):
        start = self.rng.randrange(len(self._stream) - size)
        return " ".join(self._stream[start : start + size])

    def entry(self, feed, number, moment, size):
        content, url = self.text(size), f"https://site.test/{number}"
        return Entry(
            *(feed, url, url, self.text(8), None, iso_time(moment), iso_time(moment)),
            *([], content[:1000], []),
            content=content,
            page=number,
        )

    def query(self):
        """Nobody saves a search for one of the commonest words."""
        a, b, c, d = (self.words[int(500 * 100 ** self.rng.random()) - 1] for _ in range(4))
        forms = [a, a, f"{a} {b}", f'"{a} {b}"', f'"{a} {b}"', f"{a} OR {b}", f"title:{a}"]
        forms += [f"{a[:6]}*", f"{a} NOT {b}", f'"{a} {b}" AND ({c} OR {d})']
        return self.rng.choice(forms)
