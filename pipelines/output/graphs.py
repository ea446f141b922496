"""GraphML and GEXF, a node at a time. networkx writes the same, but holds the whole graph."""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from itertools import chain
from typing import Any
from xml.sax.saxutils import escape

Node = tuple[str, dict[str, Any]]
Nodes = Callable[[], Iterable[Node]]  # They are read twice, first for the names of their facts.
Edges = Iterable[tuple[str, str]]  # Their ends are `quoted` already.

_TYPES = {str: "string", int: "long", float: "double", bool: "boolean"}
_HEAD = (
    "<?xml version='1.0' encoding='utf-8'?>\n"
    '<{0} xmlns="{1}" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"'
    ' xsi:schemaLocation="{1} {1}/{2}.xsd"'
)


def quoted(text: str) -> str:
    """For an attribute."""
    return escape(text, {'"': "&quot;", "\t": "&#09;", "\n": "&#10;", "\r": "&#13;"})


def graphml(nodes: Nodes, edges: Edges) -> Iterator[str]:
    keys = _keys(nodes())
    yield _HEAD.format("graphml", "http://graphml.graphdrawing.org/xmlns", "1.0/graphml") + ">"
    for name, (key, kind) in reversed(keys.items()):
        yield f'<key id="d{key}" for="node" attr.name="{name}" attr.type="{kind}"/>\n'
    yield '<graph edgedefault="directed">'
    for url, facts in nodes():
        yield f'<node id="{quoted(url)}">\n'
        for name, fact in facts.items():
            text = escape(fact) if isinstance(fact, str) else fact
            yield f'  <data key="d{keys[name][0]}">{text}</data>\n'
        yield "</node>\n"
    for source, target in edges:
        yield f'<edge source="{source}" target="{target}"/>\n'
    yield "</graph></graphml>"


def gexf(nodes: Nodes, edges: Edges) -> Iterator[str]:
    keys = _keys(nodes())
    yield _HEAD.format("gexf", "http://www.gexf.net/1.2draft", "gexf") + ' version="1.2">\n'
    yield f'  <meta lastmodifieddate="{datetime.now(UTC).date()}">\n'
    yield "    <creator>webweft</creator>\n  </meta>\n"
    yield '  <graph defaultedgetype="directed" mode="static" name="">\n'
    yield '    <attributes mode="static" class="node">\n'
    for name, (key, kind) in keys.items():
        yield f'      <attribute id="{key}" title="{name}" type="{kind}" />\n'
    yield "    </attributes>\n    <nodes>\n"
    for url, facts in nodes():
        yield f'      <node id="{quoted(url)}" label="{quoted(url)}">\n        <attvalues>\n'
        for name, fact in facts.items():
            text = quoted(fact) if isinstance(fact, str) else str(fact).lower()
            yield f'          <attvalue for="{keys[name][0]}" value="{text}" />\n'
        yield "        </attvalues>\n      </node>\n"
    yield "    </nodes>\n    <edges>\n"
    for number, (source, target) in enumerate(edges):
        yield f'      <edge source="{source}" target="{target}" id="{number}" />\n'
    yield "    </edges>\n  </graph>\n</gexf>\n"


def _keys(nodes: Iterable[Node]) -> dict[str, tuple[int, str]]:
    """The number and type of each fact."""
    examples = dict(chain.from_iterable(facts.items() for _, facts in nodes))
    return {name: (key, _TYPES[type(fact)]) for key, (name, fact) in enumerate(examples.items())}
