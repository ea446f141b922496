"""Which families a URL belongs to, by its shape and by the link that found it."""

import re
from collections import Counter
from dataclasses import dataclass, field

from webweft.analysis.hashes import HashSet
from webweft.crawlers.parsing.url_parts import (
    PAGE,
    about_page,
    form_of,
    mask_names,
    names_of_page,
    ways_back,
)
from webweft.crawlers.sitemap.variants.paging import Paging
from webweft.crawlers.sitemap.variants.sampling import Families, Sampler
from webweft.crawlers.sitemap.variants.similarity import Clues, Similarity
from webweft.pipelines.items import Lead

# Tries in vain, after which a family is left.
ONE_LINK = 4  # What the same link leads to on different pages.
ONE_FORM = 12  # URLs with the same names of parameters.
ONE_INDEX = 5  # The pages of a list that is not a real page itself.
ALL_OTHERS = 30  # What only combines the parts of other URLs, or is found deep among variants.
DEEPEST_INDEX = 3


@dataclass(slots=True)
class Sample:
    """A URL that was let through, and then where its redirects lead."""

    clues: Clues
    finder: str
    depth: int = 0  # The variants between it and a real page.
    is_routine: bool = False  # It looks like a view that every page links to.
    families: Families = ()
    list_url: str | None = None  # If it is a later page of a list, that of the first.


@dataclass
class Seen:
    """What the pages so far have shown."""

    terms: HashSet = field(default_factory=HashSet)  # Of their URLs.
    real: set[str] = field(default_factory=set)
    real_forms: HashSet = field(default_factory=HashSet)
    aliases: dict[str, str] = field(default_factory=dict)  # Real by their text: their canonical.
    variants: dict[str, Sample] = field(default_factory=dict)
    leading_back: Counter[str] = field(default_factory=Counter)  # Copies of their finder, by form.
    vouched_for: set[str] = field(default_factory=set)


class Classifier:
    def __init__(self, seen: Seen, sampler: Sampler, similarity: Similarity) -> None:
        self._seen = seen
        self._sampler = sampler
        self._similarity = similarity
        self._paging = Paging()

    def sample_of(self, lead: Lead, terms: set[str]) -> Sample:
        url, finder = lead.url, lead.found_on or ""
        alias = self._seen.aliases.get(finder)
        names = [name for page in (finder, alias) if page for name in names_of_page(page)]
        if "?" in url and finder:
            names = ways_back(url, finder) + names
        source = self._seen.variants.get(finder)
        clues = Clues(
            not self._seen.terms.has_all(terms), about_page(url, names), source is not None
        )
        clues.is_vouched_for = url in self._seen.vouched_for
        sample = Sample(clues, finder, source.depth + 1 if source else 0)
        sample.is_routine = bool(clues.about_finder) and ("?" in url or "nofollow" in lead.rel)
        if clues.is_vouched_for or not (source or finder in self._seen.real):
            return sample
        if "?" not in url and not clues.about_finder and not source:
            return sample
        is_filtered = "?" in finder and alias
        is_on_list = source is None or source.list_url or not source.families
        if is_on_list and not is_filtered and self._paging.turns_page(lead, finder):
            sample.list_url = (source and source.list_url) or finder
            if sample.list_url not in self._seen.real:
                index = self._sampler.family(sample.list_url, patience=ONE_INDEX, is_index=True)
                sample.families = (index,)
        elif clues.about_finder or not clues.is_novel or form_of(url) not in self._seen.real_forms:
            sample.families = self._families_of(lead, sample, names)
        return sample

    def _families_of(self, lead: Lead, sample: Sample, names: list[str]) -> Families:
        family, clues, form = self._sampler.family, sample.clues, form_of(lead.url)
        is_index = clues.on_variant and clues.is_novel and not clues.about_finder
        shape, text = self._link_of(lead, clues, names)
        link = family("link", shape, text, patience=ONE_LINK, is_index=is_index)
        link.is_in_order |= not clues.on_variant and not self._similarity.is_combination(lead.url)
        if not clues.on_variant and (clues.is_novel or "?" not in form):
            return (link,)  # There are no more of these than real pages have links.
        same_form = family("form", form, patience=ONE_FORM, is_index=clues.is_novel)
        if clues.is_novel:
            # What an index lists gets its chance, however much else has been tried in vain.
            is_other = bool(same_form.tries) or sample.depth > (1 if "&" in form else DEEPEST_INDEX)
        else:
            is_other = clues.on_variant or self._similarity.is_combination(lead.url)
        return link, same_form, *[family("others", patience=ALL_OTHERS)][:is_other]

    def _link_of(self, lead: Lead, clues: Clues, names: list[str]) -> tuple[str, str]:
        """What is the same wherever a template writes a link: its shape and its text."""
        form, finder = form_of(lead.url), lead.found_on or ""
        if self._seen.leading_back[form] >= ONE_FORM and form not in self._seen.real_forms:
            return form, ""  # As a post's own link, whose text is its subject.
        if not clues.about_finder:
            return form, lead.text
        text = mask_names(lead.text.replace(" ", "_"), names)
        if "=" in text or not any(map(str.isalpha, text)):
            text = re.sub(r"\d+", "*", text)
        if "?" not in finder and lead.url.startswith((f"{finder}/", f"{finder}?")):
            return PAGE + re.sub(r"\d+", "*", lead.url.removeprefix(finder)), text
        return clues.about_finder, text

    def family_name(self, lead: Lead, clues: Clues) -> str:
        path, form = lead.url.partition("?")[0], form_of(lead.url)
        queries_real_page = path in self._seen.real and "?" in form
        if clues.about_finder and not clues.on_variant and not queries_real_page:
            return clues.about_finder.replace(PAGE, "*")
        return re.sub(r"\?.*", "?*", form)
