"""Writes the tables of docs/reference.md from the code. `make docs` runs it.

Each table stands between `<!-- NAME -->` and `<!-- end -->`. The rest of the page is by hand.
"""

import argparse
import re
import sys
import tempfile
from dataclasses import MISSING, fields
from pathlib import Path
from unittest.mock import patch

from scrapy.commands import ScrapyCommand
from scrapy.settings import Settings

import webweft
from tests.stores.kept import export, unpack
from tests.support.cli import PROJECT
from tests.support.product import COMMANDS, JOBS
from webweft.crawlers.addon import FROM_THE_ENVIRONMENT
from webweft.pipelines.audit.changes import Change
from webweft.pipelines.audit.problems import KINDS, SEVERITIES
from webweft.pipelines.exports import all_exports
from webweft.pipelines.exports.feeds import HIT_COLUMNS
from webweft.pipelines.store.runs import RUN_COLUMNS
from webweft.pipelines.store.shares import RANK_COLUMNS
from webweft.pipelines.texts import search

PAGE = PROJECT / "docs/reference.md"

SETTINGS = {
    "WEBWEFT_STORE": "The path of [the store](#the-store)",
    "WEBWEFT_CONTACT": "Your email address or URL, which is added to the User-Agent",
    "WEBWEFT_AUTH": "`user:password`, for basic authentication",
    "WEBWEFT_HEADERS": "Headers to send, as lines of `Name: value` or a JSON object",
    "WEBWEFT_LOGIN": "`user:password`, to [sign in](scripts.md#signing-in) through a form",
    "WEBWEFT_COOKIES": "A file of cookies, to [sign in](scripts.md#signing-in) with",
    "WEBWEFT_BROWSER": "The browser's program, or `none`. By default it is the first one found.",
    "WEBWEFT_MASTODON_TOKEN": "An access token, for [collecting shares](experts.md) from Mastodon",
    "WEBWEFT_BLUESKY_HANDLE": "Your Bluesky handle",
    "WEBWEFT_BLUESKY_PASSWORD": "An app password for that handle",
    "WEBWEFT_X_TOKEN": "A bearer token for X's API",
    "WEBWEFT_SMTP": "The URL of the mail server for [alerts](alerts.md)",
    "WEBWEFT_MAIL_FROM": "The address that alerts come from",
    "WEBWEFT_UNSUBSCRIBE": "The address or URL at which readers can ask to stop their alerts",
    "WEBWEFT_WEBHOOK_SECRET": "The secret that signs webhooks",
    "WEBWEFT_SEND_TIMEOUT": "How long a mail server or a webhook may take to answer",
    "WEBWEFT_PRIVATE_HOSTS": "More hosts that may have private addresses, as `wiki.corp,ci:8080`",
    "WEBWEFT_MAX_WAIT": "The longest wait that a host may ask for",
    "WEBWEFT_LEASE": "How long a worker may be silent before others take over its requests",
    "WEBWEFT_REDIS_WAIT": "How long Redis may be unreachable before a run or a worker exits with 3",
    "REDIS_URL": "The Redis server through which [workers](cluster.md) share a job",
}


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    cells = ([str(cell).replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |".replace("|  |", "| |") for line in cells)


def sentence(text):
    """Return help text as Markdown. A first word that is a value, such as true, is left alone."""
    text = re.sub(r"[*<]", r"\\\g<0>", text)
    return re.sub(
        r"^(true|false|html|text)\b|^\w", lambda m: f"`{m[1]}`" if m[1] else m[0].upper(), text
    )


def options_of(command):
    """Return the actions that a command adds to those of every Scrapy command."""
    command.settings = Settings()
    command.settings.setmodule("webweft.crawlers.settings")
    common, own = (argparse.ArgumentParser(conflict_handler="resolve") for _ in range(2))
    ScrapyCommand.add_options(command, common)
    command.add_options(own)
    known = {action.dest for action in common._actions}
    return [action for action in own._actions if action.dest not in known]


def spelled(action):
    if not action.option_strings:
        return f"`{action.metavar or action.dest.upper()}`"
    takes_a_value = action.nargs != 0
    value = f" {action.metavar or action.dest.upper()}" if takes_a_value else ""
    return f"`{action.option_strings[0]}{value}`"


def job_section(name, job):
    def default(field):
        if field.default is MISSING:
            return "required"
        is_plain = isinstance(field.default, bool | str) and field.default != ""
        return f"`{str(field.default).lower()}`" if is_plain else ""

    arguments = fields(job.arguments_class)
    rows = [
        (f"`{each.name}`", sentence(each.metadata["about"]), default(each)) for each in arguments
    ]
    return f"### crawl {name}\n\n{job.__doc__}\n\n{table(('`-a`', 'Meaning', 'Default'), rows)}"


def command_section(name, command):
    rows = [(spelled(action), sentence(action.help)) for action in options_of(command)]
    parts = [f"### {name}", f"{command.about}: `webweft {name} {command.usage}`"]
    if rows:
        parts.append(table(("Option", "Meaning"), rows))
    if name == "export":
        tables = [
            (
                f"`{table_name}`",
                sentence(each.about),
                ", ".join(f"`--{option.replace('_', '-')}`" for option in each.options),
            )
            for table_name, each in all_exports().items()
        ]
        parts.append(table(("Table", "Holds", "Takes"), tables))
    return "\n\n".join(parts)


def commands():
    sections = [job_section(name, job) for name, job in JOBS.items()]
    sections += [
        command_section(name, kind()) for name, kind in COMMANDS.items() if name != "crawl"
    ]
    return "\n\n".join(sections)


def exported_columns():
    """Yield each export's columns, as it writes them from a store that has every job."""
    with tempfile.TemporaryDirectory() as folder:
        path = unpack(Path(folder), 2)
        webweft.check(PROJECT / "examples/gazette", content=True, base="none", store=path)
        requests = [(name, {}) for name, each in all_exports().items() if "csv" in each.formats]
        for name, options in [*requests, ("entries", {"content": "true"}), ("feeds", {"run": "1"})]:
            header = export(path, name, **options).partition("\n")[0]
            suffix = "".join(" --run N" if key == "run" else f" --{key}" for key in options)
            yield f"export {name}{suffix}", header.split(",")


def columns():
    found = {f"crawl {name}": job.columns for name, job in JOBS.items()}
    found |= dict(exported_columns())
    found |= {
        "diff": Change._fields,
        "search": HIT_COLUMNS,
        "search --site": search.HIT_COLUMNS,
        "spear": RANK_COLUMNS,
        "runs": RUN_COLUMNS,
    }
    writers = {}
    for command, names in found.items():
        writers.setdefault(", ".join(names), []).append(f"`{command}`")
    rows = [(", ".join(commands), f"`{names}`") for names, commands in writers.items()]
    return table(("Written by", "Columns, in order"), rows)


def kinds():
    rows = [
        (f"`{name}`", severity, about, "" if threshold is None else f"{threshold:,}")
        for name, (severity, about, threshold) in KINDS.items()
    ]
    rows.sort(key=lambda row: SEVERITIES.index(row[1]))
    return table(("Kind", "Severity", "Meaning", "Threshold"), rows)


def settings():
    assert SETTINGS.keys() == FROM_THE_ENVIRONMENT.keys(), "describe each setting in SETTINGS"
    rows = [
        (f"`{name}`", SETTINGS[name], f"`{default}`" if default else "")
        for name, default in FROM_THE_ENVIRONMENT.items()
    ]
    return table(("Setting", "Meaning", "Default"), rows)


def updated(text):
    """Return the page with each of its tables made afresh."""
    with patch.object(sys, "argv", ["webweft"]):
        for section in (commands, columns, kinds, settings):
            before, opening, rest = text.partition(f"<!-- {section.__name__} -->\n")
            assert opening, f"the page has no place for {section.__name__}"
            text = f"{before}{opening}{section()}\n{rest[rest.index('<!-- end -->') :]}"
    return text


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
