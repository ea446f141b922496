"""Which URLs are views of other pages: sorted, filtered, printed, edited or compared.

A URL that may be one belongs to a few families. A family is sampled, and left once its members
turn out to be variants that lead to no new page.
"""

from webweft.crawlers.parsing.replies import Reading
from webweft.crawlers.parsing.scope import Scope
from webweft.crawlers.parsing.url_parts import form_of, terms_of
from webweft.crawlers.sitemap.frontier import DOUBTFUL, Frontier
from webweft.crawlers.sitemap.resuming import SiteFacts
from webweft.crawlers.sitemap.variants.families import Classifier, Sample, Seen
from webweft.crawlers.sitemap.variants.sampling import Sampler, room_in
from webweft.crawlers.sitemap.variants.similarity import Clues, Similarity
from webweft.pipelines.content import ACTION
from webweft.pipelines.items import LATER_PAGE, VARIANT, Lead, Outcome, Visit


class Variants:
    def __init__(self, frontier: Frontier, scope: Scope, facts: SiteFacts) -> None:
        self._frontier = frontier
        self._scope = scope
        self._facts = facts
        self._sampler = Sampler(frontier.is_aside)
        self._similarity = Similarity(facts, scope, frontier.known)
        self._seen = Seen()
        self._classifier = Classifier(self._seen, self._sampler, self._similarity)
        self._under_way: dict[str, Sample] = {}
        self._only_on_variants: set[str] = set()  # Of those that may yet be left.

    def restore(self, visit: Visit) -> None:
        """Families are sampled afresh in a resumed run."""
        self._seen.terms.update(terms_of(visit.url) if visit.status else ())
        if visit.outcome is Outcome.PAGE and not visit.detail:
            self._seen.real.add(visit.url)
            self._seen.real_forms.add(form_of(visit.url))
        elif visit.outcome is Outcome.PAGE:
            sample = self._seen.variants[visit.url] = Sample(Clues(False, None, True), "")
            sample.list_url = visit.url if visit.detail == LATER_PAGE else None

    def lets_through(self, lead: Lead, is_awaited: bool) -> bool:
        """Whether to fetch a URL that was just taken. If not, it is put off or set aside."""
        terms = terms_of(lead.url)
        sample = self._under_way.get(lead.url) or self._classifier.sample_of(lead, terms)
        is_free = is_awaited or lead.url in self._under_way or not sample.families
        if not is_free and not self._take(lead, sample):
            if sample.clues.on_variant:
                self._only_on_variants.add(lead.url)
            return False
        self._only_on_variants.discard(lead.url)
        self._under_way[lead.url] = sample
        self._seen.terms.update(terms)
        return True

    def vouch_for(self, url: str) -> None:
        """The site calls it a page, in a sitemap or a canonical link."""
        frontier = self._frontier
        if url in self._under_way:
            self._under_way[url].clues.is_vouched_for = True
        elif url in frontier.waiting or frontier.reason(url).startswith(VARIANT):
            self._seen.vouched_for.add(url)
            self._only_on_variants.discard(url)
            frontier.add(frontier.known[url])

    def bring_back(self) -> None:
        """Queue what its families have room for by now, unless likelier URLs are waiting."""
        frontier = self._frontier
        if not frontier.backlog or (self._sampler.has_news and not frontier.has_likely()):
            for lead in self._sampler.release():
                frontier.add(lead)
        if not frontier.backlog:
            for lead in self._sampler.spread():
                frontier.add(lead)

    def bring_back_undecided(self) -> None:
        for lead in self._sampler.undecided():
            self._frontier.add(lead)

    def judge(self, lead: Lead, reading: Reading) -> None:
        """Learn from a page, and mark it if it is a variant."""
        visit = reading.visit
        sample = self._under_way.pop(lead.url, None)
        assert visit.content
        canonical = visit.content.canonical
        if sample is None:  # The start page.
            self._seen.terms.update(terms_of(lead.url))
            self._similarity.why_variant(lead, Clues(True, None, False), reading)
            self._note_real(lead, None, reading)
            return
        # A page that has not changed since the last run was real then.
        why = self._similarity.why_variant(lead, sample.clues, reading) if reading.page else None
        if sample.list_url and canonical == sample.list_url and canonical not in self._facts.way_in:
            why = LATER_PAGE
        if why:
            self._note_variant(sample, reading, why)
        else:
            self._note_real(lead, sample, reading)

    def found_links(self, reading: Reading) -> None:
        visit = reading.visit
        assert visit.content
        if visit.url in self._seen.variants:
            queued = filter(self._frontier.is_coming, (lead.url for lead in visit.leads))
            real_forms = self._seen.real_forms
            self._only_on_variants.update(url for url in queued if form_of(url) not in real_forms)
        if (canonical := visit.content.canonical) and canonical != visit.url:
            self.vouch_for(canonical)
        if "?" not in visit.url and any("?" in lead.url for lead in visit.leads):
            self._similarity.read(reading)  # Its variants will be compared with it.

    def redirected(self, lead: Lead, target: str) -> None:
        if sample := self._under_way.pop(lead.url, None):
            if self._frontier.is_coming(target):
                self._under_way.setdefault(target, sample)
                self._seen.terms.update(terms_of(target) if sample.clues.is_novel else ())
            else:
                self._count_miss(sample, stands_for=target)

    def was_no_page(self, visit: Visit) -> None:
        """Files and dead links are each worth a request, unless they come with every page."""
        if not (sample := self._under_way.pop(visit.url, None)):
            return
        clues = sample.clues
        is_routine = sample.is_routine and visit.outcome is not Outcome.FILE
        if visit.outcome is Outcome.FILE and "?" not in visit.url:
            self._count_find(sample)
        elif visit.outcome is Outcome.BLOCKED or not (clues.on_variant or is_routine):
            self._sampler.excuse(sample.families)
        else:
            self._count_miss(sample, stands_for=None)

    def _note_real(self, lead: Lead, sample: Sample | None, reading: Reading) -> None:
        assert reading.visit.content
        canonical = reading.visit.content.canonical or lead.url
        self._seen.real.add(lead.url)
        if canonical in self._scope and canonical not in (lead.url, *self._facts.way_in):
            self._seen.aliases[lead.url] = canonical
        else:
            self._seen.real_forms.add(form_of(lead.url))
        self._count_find(sample)
        self._forget_links_on_variants(reading)

    def _note_variant(self, sample: Sample, reading: Reading, why: str) -> None:
        seen, visit = self._seen, reading.visit
        assert visit.content
        canonical = visit.content.canonical
        seen.variants[visit.url] = sample
        visit.etag = visit.modified = None  # It is known by its text, which a 304 does not bring.
        first_page = seen.variants.get(sample.list_url or "")
        if sample.list_url and not (first_page and first_page.depth):
            visit.detail = LATER_PAGE
        elif sample.clues.on_variant or sample.clues.about_finder or "?" in visit.url:
            visit.detail = VARIANT + why.removeprefix(VARIANT)
        if canonical and canonical in (sample.finder, seen.aliases.get(sample.finder)):
            seen.leading_back[form_of(visit.url)] += 1
        self._count_miss(sample, stands_for=canonical)
        self._credit_index(sample, reading)

    def _take(self, lead: Lead, sample: Sample) -> bool:
        link, clues = sample.families[0], sample.clues
        is_doubtful = not (link.real_members or sample.list_url) and (
            link.misses
            or clues.on_variant
            or "nofollow" in lead.rel
            or sample.is_routine
            or not (
                clues.is_novel or "?" not in lead.url or form_of(lead.url) in self._seen.real_forms
            )
        )
        if is_doubtful and self._frontier.rank < DOUBTFUL and room_in(sample.families):
            link.queued += 1  # So that the families take turns.
            self._frontier.put_off(lead, DOUBTFUL + link.queued + lead.url.count("&"))
            return False
        if self._sampler.take(lead, sample.families):
            return True
        reason = VARIANT + self._classifier.family_name(lead, clues)
        self._frontier.set_aside(lead, reason, for_good=True)
        return False

    def _forget_links_on_variants(self, reading: Reading) -> None:
        """What a real page links to is judged anew, by that link."""
        assert reading.visit.content
        if urls := self._only_on_variants and self._only_on_variants.intersection(reading.targets):
            # A button that deletes a page has that page's URL, and is no way there.
            plain = {url for url, _, _, kind in reading.visit.content.links if kind != ACTION}
            for url in urls & plain:
                self._only_on_variants.remove(url)
                self._frontier.forget(url)

    def _is_likely_real(self, url: str) -> bool:
        """A list may be quicker than the pages that it lists."""
        if url in self._seen.real or "&" in url or not self._frontier.is_coming(url):
            return url in self._seen.real
        return self._frontier.known[url].found_on in self._seen.real

    def _count_find(self, sample: Sample | None) -> None:
        """A real page is a find for its own families, and for those of the variants before it."""
        page = sample
        while sample:
            self._sampler.count_find(sample.families, is_member=sample is page)
            finder, sample.finder = sample.finder, ""  # A variant passes on one find.
            sample = self._seen.variants.get(finder)

    def _count_miss(self, sample: Sample, stands_for: str | None) -> None:
        clues, finders = sample.clues, (sample.finder, self._seen.aliases.get(sample.finder))
        is_elsewhere = stands_for in self._seen.real and stands_for not in finders
        is_item = clues.has_new_title or is_elsewhere
        if is_item and not (clues.on_variant or clues.about_finder or sample.list_url):
            self._sampler.excuse(sample.families[:1])  # It says nothing of the next in its list.
            return
        for family in sample.families:
            family.misses += 1

    def _credit_index(self, sample: Sample, reading: Reading) -> None:
        """An index that goes on to other real pages may come to one that nothing else lists."""
        for family in sample.families:
            if family.listed is not None:
                listed = set(filter(self._is_likely_real, reading.targets))
                if family.listed and not listed <= family.listed:
                    self._sampler.count_find((family,))
                family.listed |= listed
