"""The arguments that `webweft.toml` gives to a job or to `check`."""

import re
from dataclasses import fields

from scrapy.utils.misc import load_object

from webweft.crawlers.runtime.arguments import as_texts, parse_arguments
from webweft.pipelines.config import Config, read_config

_ARGUMENT_CLASSES = {
    "sitemap": "webweft.crawlers.sitemap.options.Options",
    "wikirace": "webweft.crawlers.wikirace.options.Options",
    "feeds": "webweft.crawlers.feeds.options.Options",
    "shares": "webweft.crawlers.shares.options.Options",
    "check": "webweft.crawlers.sitemap.folder.options.CheckOptions",
}
_FILES = ("baseline", "urls", "paths", "feeds", "history", "subscribers")
_PASSWORD = re.compile(r"\s*(?:https?://|[^\s/:@]+:)[^\s/]*@")


def configured_arguments(name: str) -> dict[str, list[str]]:
    """Return the texts in one table. Every table is checked, so that a mistake shows at once."""
    config = read_config()
    tables = {
        each: _read_table(config, each) for each in _ARGUMENT_CLASSES if each in config.tables
    }
    return tables.get(name, {})


def _read_table(config: Config, name: str) -> dict[str, list[str]]:
    where = f"[{name}]"
    schema = load_object(_ARGUMENT_CLASSES[name])
    table = {key.replace("-", "_"): value for key, value in config.tables[name].items()}
    config.check_keys(where, table, [item.name for item in fields(schema)])
    for key, value in table.items():
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, list | dict):
                raise config.error(where, f"{key} takes a value or a list of values")
            if key not in ("include", "exclude") and _PASSWORD.match(str(each)):
                raise config.error(where, f"{key} has a password, which belongs in the environment")
    given = as_texts(table)
    parse_arguments(schema, given, lambda key: f"{config.path}, {where}: {key}")
    for key in given.keys() & _FILES:
        given[key] = [_beside_config(config, text) for text in given[key]]
    return given


def _beside_config(config: Config, text: str) -> str:
    """Return a path as seen from the current folder. A URL or a run's number stays as it is."""
    path = config.path.parent / text
    return str(path) if text and config.path.parent.parts and path.exists() else text
