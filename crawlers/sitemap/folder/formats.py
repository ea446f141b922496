"""The output formats of `check`: each cause once, for a terminal, GitHub or a JUnit report."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

from webweft.crawlers.parsing.text import clean_text
from webweft.crawlers.parsing.urls import origin_of
from webweft.crawlers.sitemap.folder.host import Host
from webweft.crawlers.sitemap.folder.locations import Locator
from webweft.pipelines.audit.problems import Problems
from webweft.pipelines.wording import counted

OTHERS_SHOWN = 4  # Of the URLs of one cause.


class Message(NamedTuple):
    file: str
    line: int
    kind: str
    url: str
    text: str


def messages_of(collections: Iterable[Problems], host: Host) -> list[Message]:
    """Return a message for each cause, ordered by file and line."""
    locator = Locator(host)
    origin = f"{origin_of(host.base)}/"
    messages = []
    causes = [(cause, problems) for problems in collections for cause in problems.causes()]
    # The locator caches a few files, so the causes of each page are taken together.
    causes.sort(key=lambda pair: pair[0].first.found_on or "")
    for (problem, pages, _, urls), problems in causes:
        detail = problem.detail
        if problem.kind == "empty_link" and problem.text:
            detail += f": {problem.text[:80]!r}"
        text = f"{problem.kind}: {problem.url} ({detail})"
        if urls > 1:
            others = problems.others_like(problem, OTHERS_SHOWN)
            text += f", and {counted(urls - 1, 'other URL')} like it: "
            text += ", ".join(
                "{} at {}:{}".format(each.url, *locator.locate(each)) for each in others
            )
            text += " and more" if urls - 1 > len(others) else ""
        elif pages > 1:
            text += f", and in {counted(pages - 1, 'other place')}"
        if problem.suggestion:
            advice = "Did you mean {}?" if problem.kind in ("broken", "fragment") else "Use {}"
            text += f". {advice.format(problem.suggestion)}"
        file, line = locator.locate(problem)
        url = problem.url.replace(origin, "/")
        text = text.replace(origin, "/")
        file, text = (each.encode(errors="replace").decode() for each in (file, text))
        messages.append(Message(clean_text(file), line, problem.kind, url, clean_text(text)))
    return sorted(messages)


def _as_text(messages: Sequence[Message]) -> str:
    return "".join(f"{each.file}:{each.line}: {each.text}\n" for each in messages)


def _as_github(messages: Sequence[Message]) -> str:
    property_escapes = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})
    return "".join(
        f"::error file={each.file.translate(property_escapes)},line={each.line},title={each.kind}"
        f"::{each.text.replace('%', '%25')}\n"
        for each in messages
    )


def _as_junit(messages: Sequence[Message]) -> str:
    """Return a JUnit report. A clean check is one passing test, since no tests means failure."""
    counts = {"tests": str(len(messages) or 1), "failures": str(len(messages))}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name="webweft check")
    for file, line, kind, url, text in messages:
        attributes = {"classname": file, "name": f"{kind}: {url}", "file": file, "line": str(line)}
        case = ElementTree.SubElement(suite, "testcase", attributes)
        failure = ElementTree.SubElement(case, "failure", type=kind, message=text)
        failure.text = f"{file}:{line}: {text}"
    if not messages:
        ElementTree.SubElement(suite, "testcase", classname="webweft", name="links")
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


FORMATS: dict[str, Callable[[Sequence[Message]], str]] = {
    "text": _as_text,
    "github": _as_github,
    "junit": _as_junit,
}
