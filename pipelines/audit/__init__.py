"""Finding what needs fixing on a site, from its stored map."""

from collections.abc import Iterable, Iterator

from webweft.pipelines.audit.causes import Causes
from webweft.pipelines.audit.destinations import Destinations, move_problems
from webweft.pipelines.audit.links import LinkAudit
from webweft.pipelines.audit.pages import PageAudit, script_problems
from webweft.pipelines.audit.policy import IgnoreRule, Policy
from webweft.pipelines.audit.problems import Finding, Problems
from webweft.pipelines.audit.search import SearchAudit
from webweft.pipelines.audit.suggestions import suggestions as suggest_urls
from webweft.pipelines.config import read_config
from webweft.pipelines.store.runs import State, run_numbered
from webweft.pipelines.store.scratch import Scratch
from webweft.pipelines.store.sitemap.contents import MapContents
from webweft.pipelines.store.sitemap.reader import StoredMap
from webweft.pipelines.wording import counted


def find_problems(stored: StoredMap, suggest: bool = True) -> "Audit":
    """Return a run's problems under the config file's rules. The run may still be going."""
    is_whole = run_numbered(stored.store, stored.run).state is State.FINISHED
    contents = MapContents(stored.store, stored.run)
    problems = Audit(contents, is_whole, Policy(read_config()))
    if suggest:
        problems.suggest(suggest_urls(contents, problems, problems))
    return problems


class Audit(Problems):
    """A map's problems, without suggestions, and without those that the policy ignores."""

    def __init__(self, site: MapContents, is_whole: bool, policy: Policy) -> None:
        """Audit a map. `is_whole` says that its crawl finished."""
        self.policy = policy
        self.remarks: list[str] = []  # What a reader should know in order to trust the result.
        self._used_rules: set[IgnoreRule] = set()
        self._set_aside = Scratch(f"CREATE TABLE ignored ({', '.join(Finding._fields)})")
        # With a list of URLs, the rest of the site was not seen.
        findings = move_problems(site) if site.url_list else self._findings(site, is_whole)
        named = map(Causes(site).name, findings)
        super().__init__(self._not_ignored(named), sort=not site.url_list)
        self._set_aside.flush()
        rows = self._set_aside.execute("SELECT * FROM ignored")
        self.ignored = Problems(map(Finding._make, rows), sort=True)
        self.remarks += self._remarks_on_rules()

    def _findings(self, site: MapContents, is_whole: bool) -> Iterator[Finding]:
        """Yield the findings of every audit, reading the pages only once."""
        pages = PageAudit(site, is_whole, self.policy)
        destinations = Destinations(site)
        links = LinkAudit(site, destinations, self.policy)
        search = SearchAudit(site, destinations)
        for page in site.pages():
            yield from links.check_page(page)
            yield from search.check_page(page)
            yield from pages.check_page(page)
        yield from links.finish()
        yield from search.finish()
        yield from script_problems(site, destinations)
        del links, search, destinations  # Comparing the pages needs their memory.
        yield from pages.finish()
        self.remarks += pages.remarks()

    def _not_ignored(self, findings: Iterable[Finding]) -> Iterator[Finding]:
        for found in findings:
            if rules := self.policy.rules_for(found.kind, found.url, found.found_on):
                self._set_aside.add("ignored", found)
                self._used_rules.update(rules)
            else:
                yield found

    def _remarks_on_rules(self) -> Iterator[str]:
        file = self.policy.file
        if self.ignored:
            causes = counted(self.ignored.cause_counts().total(), "problem")
            yield f"Ignored by {file}: {causes}, in {counted(len(self.ignored), 'place')}."
        for rule in self.policy.rules:
            if rule not in self._used_rules:
                yield f"In {file}, {rule.description} matched nothing."
