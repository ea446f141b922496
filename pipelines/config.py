"""Read `webweft.toml`, which holds a job's usual arguments and a team's rules for the audit."""

import os
import re
import tomllib
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from webweft.pipelines.errors import BadInput
from webweft.pipelines.inputs.source import Source
from webweft.pipelines.wording import suggestion

DEFAULT_NAME = "webweft.toml"
TABLES = ("sitemap", "wikirace", "feeds", "shares", "check", "thresholds")
_SECRET = re.compile("auth(?!ors?$)|cookie|header|password|secret|smtp|token", re.IGNORECASE)


@dataclass(frozen=True)
class Config:
    """The file's tables, as TOML gives them. Whoever uses a table checks its keys and values."""

    path: Path = Path(DEFAULT_NAME)
    tables: dict[str, dict[str, Any]] = field(default_factory=dict)
    ignore: list[dict[str, Any]] = field(default_factory=list)

    def error(self, where: str, cause: object) -> BadInput:
        return BadInput(f"{self.path}, {where}: {cause}")

    def check_keys(self, where: str, given: Collection[str], known: Collection[str]) -> None:
        """Raise `BadInput` for an unknown key, and name the nearest known one."""
        for key in given:
            if key in known:
                continue
            if _SECRET.search(key):
                raise self.error(where, f"{key!r} is a secret, so it belongs in the environment")
            raise self.error(where, f"there is no key {key!r}{suggestion(key, known)}")


def read_config() -> Config:
    """Read the file that WEBWEFT_CONFIG names, or else ./webweft.toml if there is one."""
    named = os.environ.get("WEBWEFT_CONFIG")
    if not named and not Path(DEFAULT_NAME).exists():
        return Config()
    path = Path(named or DEFAULT_NAME).expanduser()
    with Source(path).open() as file:
        text = file.read().removeprefix("\ufeff")
    try:
        tables = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = ". Put a pattern with a backslash in single quotes" if "\\" in str(error) else ""
        raise BadInput(f"{path} is not valid TOML: {error}{hint}") from None
    config = Config(path, tables, tables.pop("ignore", []))
    config.check_keys("at the top", tables, [*TABLES, "ignore"])
    for name, table in tables.items():
        if not isinstance(table, dict):
            raise config.error(name, f"it must be a table, under the heading [{name}]")
    rules = config.ignore
    if not isinstance(rules, list) or not all(isinstance(rule, dict) for rule in rules):
        raise config.error("ignore", "begin each rule with [[ignore]], in double brackets")
    return config
