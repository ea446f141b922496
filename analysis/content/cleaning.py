"""Reducing the many ways to mark up headings, code and formulas to one."""

import re
from itertools import chain, islice

from turbohtml import Element, Text

from webweft.analysis.content.tree import HEADINGS, children

_LANGUAGE = re.compile(
    r"(?:^|[\s-])(?:language-|lang-|highlight-(?:source-|text-)?(?!lang-)|brush:\s*|sourceCode\s+)"
    r"([\w+#]+)"
)
_LANGUAGE_NAME = re.compile(r"[\w+#.-]{1,30}")
_NO_LANGUAGE = {"default", "none", "plain", "plaintext", "text", "undefined"}
_LINE_NUMBER = "[class*=lineno i], [class*=line-num i], [class*=linenum i], .ln, .lnt, .gutter"
_NUMBERS = re.compile(r"[\d\s]*")
_BRACKETED = re.compile(r"\s*\[[^\]]{1,40}\]\s*")
# Icon fonts use private characters, and some generators use a zero-width space.
_PERMALINK_MARK = re.compile("[¶#§🔗⚓\u200b\ufe0f\ue000-\uf8ff]+|permalink", re.IGNORECASE)
_FOR_SCREEN_READERS = ".sr-only, .visually-hidden, .screen-reader-text"


def clean(root: Element) -> None:
    """Remove the controls around headings and code, and make each code block plain text."""
    for label in root.select(_FOR_SCREEN_READERS):
        # By itself it stands for an icon or for styled text, as in a table of features or prices.
        if label.closest(f"a, {HEADINGS}") or label.select_one("a") or not _is_alone(label):
            label.extract()
    for link in root.select("a[href*='#']"):
        if _PERMALINK_MARK.fullmatch(link.text.strip()) and not link.select_one("code"):
            link.clear()  # It stays, since it may have the heading's id.
    for heading in root.select(HEADINGS):
        for control in (heading.next_sibling, *children(heading)):
            if isinstance(control, Element) and _is_edit_link(control):
                control.extract()
    for box in root.select("input"):  # Only those of task lists are left.
        box.replace_with(Text("☑" if box.checked else "☐"))
    for formula in root.select("math"):
        source = formula.select_one("annotation[encoding*=tex]")
        if tex := formula.attr("alttext") or (source and source.text):
            formula.replace_with(Element("code", children=[Text(tex)]))
    for table in root.select("table"):
        _unwrap_numbered_code(table)
    for block in root.select("pre:not(pre *)"):
        _flatten_code(block)


def _is_alone(element: Element) -> bool:
    siblings = chain(element.previous_siblings, element.next_siblings)
    return not any(isinstance(node, Element | Text) and node.text.strip() for node in siblings)


def _is_edit_link(element: Element) -> bool:
    if element.tag not in ("span", "a", "small") or not _BRACKETED.fullmatch(element.text):
        return False
    link = element if element.tag == "a" else element.select_one("a")
    return link is not None and "edit" in (link.attr("href") or "").lower()


def _unwrap_numbered_code(table: Element) -> None:
    """Replace a table of line numbers and lines of code with a code block."""
    first = table.select_one("td, th")
    if first is None or first.tag == "th" or not _NUMBERS.fullmatch(first.text):
        return
    marks = f"pre, [data-line-number], {_LINE_NUMBER}"
    if not first.matches(marks) and not first.select_one(marks):
        return
    rows = [list(children(row)) for row in table.select("tr")]
    if not all(len(row) == 2 and _NUMBERS.fullmatch(row[0].text) for row in rows):
        return
    code = rows[0][1].select_one("pre") if len(rows) == 1 else None
    if code is None:
        lines = [_code_text(cell).rstrip("\n") for _, cell in rows]
        code = Element("pre", {"class": table.attr("class")}, [Text("\n".join(lines))])
    table.replace_with(code)


def _flatten_code(block: Element) -> None:
    language = _language(block)
    code = Element("code", {"class": f"language-{language}"} if language else None)
    code.text = _code_text(block).lstrip("\n").rstrip()
    block.clear()
    block.attrs.pop("class", None)
    if code.text:
        block.append(code)
    else:
        block.tag = "div"


def _code_text(block: Element) -> str:
    for number in block.select(_LINE_NUMBER):
        if _NUMBERS.fullmatch(number.text):
            number.extract()
    for line_break in block.select("br"):
        line_break.replace_with(Text("\n"))
    for line in reversed(block.select("div, p, li, .line")):
        following = line.next_sibling
        has_break = isinstance(following, Text) and following.data.startswith("\n")
        if not has_break and not line.text.endswith("\n"):
            line.append(Text("\n"))
    return block.text


def _language(block: Element) -> str | None:
    """Return the language that a code block or its wrappers name."""
    for element in (block.select_one("code"), block, *islice(block.ancestors, 3)):
        if not isinstance(element, Element):
            continue
        name = element.attr("data-language") or element.attr("data-lang")
        if not name and element is block:
            name = element.attr("lang")
        if not name and (match := _LANGUAGE.search(element.attr("class") or "")):
            name = match[1]
        if name and _LANGUAGE_NAME.fullmatch(name):
            return None if name.lower() in _NO_LANGUAGE else name.lower()
    return None
