"""Reshaping tables into what Markdown can hold: a rectangle of cells with no blocks in them."""

import re

from turbohtml import Element, Text

from webweft.analysis.content.tree import ANY_BLOCK, HEADINGS, children

_MAX_GROWTH = 20  # How many times its own cells a table may have once it is a rectangle.
_MAX_REPEATED = 200  # The characters of a cell that is repeated in each row that it spans.
_SPACES = re.compile("^ +|  +")
_PARTS = "thead, tbody, tfoot, tr, td, th, caption"


def normalize_tables(root: Element) -> None:
    for header in root.select("div[class*=table-header]:first-child"):
        _grid_to_table(header)
    tables = root.select("table")
    layouts = [_is_layout(table) for table in tables]
    for table, is_layout in zip(tables, layouts, strict=True):
        if is_layout:
            _unfold(table)
        else:
            _rebuild(table)


def _rows(table: Element) -> list[Element]:
    groups = [table, *children(table)]
    return [row for group in groups for row in children(group) if row.tag == "tr"]


def _is_layout(table: Element) -> bool:
    if table.attr("role") in ("presentation", "none") or table.select_one("table"):
        return True
    if table.select_one("th") is None and table.select_one(HEADINGS):
        return True
    return table.select_one(":is(td, th) + :is(td, th)") is None  # It has one column.


def _unfold(table: Element) -> None:
    parts = [table]
    for part in parts:
        parts.extend(child for child in children(part) if child.matches(_PARTS))
        part.tag = "div"


def _grid_to_table(first: Element) -> None:
    """Make a table of a CSS grid: a flat run of cells, of which the first few are headers."""
    grid = first.parent
    if not isinstance(grid, Element):
        return
    cells = list(children(grid))
    width = sum("table-header" in (cell.attr("class") or "") for cell in cells)
    if width < 2 or len(cells) % width or any(cell.tag != "div" for cell in cells):
        return
    grid.tag = "table"
    for index, cell in enumerate(cells):
        if index % width == 0:
            row = Element("tr")
            grid.append(row)
        cell.tag = "th" if index < width else "td"
        row.append(cell)


def _rebuild(table: Element) -> None:
    for caption in table.select("caption"):
        caption.tag = "p"
        table.insert_before(caption)
    for cell in table.select("thead td"):
        cell.tag = "th"
    rows = _rows(table)
    if table.select_one("[colspan], [rowspan]"):
        _expand_spans(rows)
    # turbohtml writes a table as HTML unless its rows are equally long.
    widths = [len(row.select("td, th")) for row in rows]
    widest = max(widths, default=0)
    if widest * len(rows) > _MAX_GROWTH * sum(widths):
        _unfold(table)
        return
    for row, width in zip(rows, widths, strict=True):
        if not width:
            row.extract()
        elif width < widest:
            tag = "td" if row.select_one("td") else "th"
            row.extend(Element(tag) for _ in range(widest - width))
    if table.select_one(ANY_BLOCK):
        for cell in table.select("td, th"):
            _flatten(cell)


def _expand_spans(rows: list[Element]) -> None:
    """Give each row a cell in every column. A cell that spans rows is repeated in them."""
    spans = [
        [(cell, _span(cell, "colspan"), _span(cell, "rowspan")) for cell in children(row)]
        for row in rows
    ]
    area = sum(wide * min(tall, len(rows)) for row in spans for _, wide, tall in row)
    if area > _MAX_GROWTH * sum(map(len, spans)):
        return
    grid: list[dict[int, Element]] = [{} for _ in rows]
    for top, cells in enumerate(spans):
        left = 0
        for cell, wide, tall in cells:
            while left in grid[top]:
                left += 1
            repeated = cell.text if len(cell.text) <= _MAX_REPEATED else ""
            for line in grid[top : top + tall]:
                for column in range(left, left + wide):
                    line[column] = Element(cell.tag, None, [Text(repeated * (column == left))])
            grid[top][left] = cell
    for row, line in zip(rows, grid, strict=True):
        for column in range(max(line, default=-1) + 1):
            row.append(line.get(column) or Element("td"))


def _span(cell: Element, name: str) -> int:
    """Return a cell's span, and take the attribute off it."""
    value = (cell.attr(name) or "").strip()
    cell.attrs.pop(name, None)
    return max(int(value), 1) if value.isdecimal() and len(value) < 6 else 1


def _flatten(cell: Element) -> None:
    """Turn the blocks in a cell into lines."""
    blocks = cell.select(ANY_BLOCK)
    if not blocks:
        return
    for block in blocks:
        if block.tag == "pre":
            _code_to_lines(block)
        elif block.tag == "li":
            block.insert(0, Text("- "))
    if len(blocks) > 1 or blocks[0].text.strip() != cell.text.strip():
        for block in blocks:
            block.insert_before(Element("br"))
            block.insert_after(Element("br"))
        _remove_empty_lines(cell)
    cell.strip_tags(ANY_BLOCK)


def _code_to_lines(block: Element) -> None:
    lines = block.text.expandtabs(4).split("\n")
    block.clear()
    for number, line in enumerate(lines):
        if number:
            block.append(Element("br"))
        # Plain spaces would collapse.
        code = _SPACES.sub(lambda spaces: "\N{NO-BREAK SPACE}" * len(spaces[0]), line.rstrip())
        block.append(Element("code", None, [Text(code)]))


def _remove_empty_lines(cell: Element) -> None:
    pending = None  # The break that ends the last line, unless nothing follows it.
    has_text = False
    for node in list(cell.descendants):
        if isinstance(node, Text):
            if node.data.strip() not in ("", "-"):
                has_text, pending = True, None
        elif isinstance(node, Element) and node.tag == "img":
            has_text, pending = True, None
        elif isinstance(node, Element) and node.tag == "br":
            if has_text:
                has_text, pending = False, node
            else:
                node.extract()
    if pending:
        pending.extract()
