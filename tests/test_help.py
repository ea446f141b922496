"""Every command and job explains all that it takes, and gives an example that it accepts."""

import re
import shlex
import sys
from dataclasses import fields

import pytest
from scrapy.cmdline import ScrapyArgumentParser
from scrapy.commands import ScrapyHelpFormatter
from scrapy.settings import Settings

from tests.support.product import COMMANDS, JOBS
from webweft.crawlers.runtime.arguments import read_arguments


@pytest.fixture(autouse=True)
def as_webweft(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["webweft", "--help"])


def parser_of(name):
    command = COMMANDS[name]()
    command.settings = Settings()
    command.settings.setmodule("webweft.crawlers.settings")
    parser = ScrapyArgumentParser(formatter_class=ScrapyHelpFormatter, conflict_handler="resolve")
    command.add_options(parser)
    return command, parser


def examples(name):
    """The options of each example in a command's help, as the command reads them."""
    command, parser = parser_of(name)
    for line in re.findall(rf"webweft {name}\b(.*)", parser.format_help().split("Example:", 1)[1]):
        options, rest = parser.parse_known_args(shlex.split(line))
        command.process_options(rest, options)
        yield options


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_explains_each_option_and_accepts_its_example(name):
    _, parser = parser_of(name)
    assert [action.dest for action in parser._actions if not action.help] == []
    assert list(examples(name))


@pytest.mark.parametrize("name", JOBS)
def test_a_job_explains_each_argument_and_accepts_its_example(name):
    sys.argv += ["crawl", name]
    explained = re.findall(
        r"^  -a ([a-z_]+) +\w", parser_of("crawl")[1].format_help(), re.MULTILINE
    )
    assert explained == [field.name for field in fields(JOBS[name].arguments_class)]
    [example] = examples("crawl")
    assert example.job == name
    read_arguments(JOBS[name].arguments_class, {k: [v] for k, v in example.spargs.items()})


def test_the_ways_to_ask_for_help(cli):
    assert re.findall(r"^  (\w+)  ", cli("--help").out, re.MULTILINE) == list(COMMANDS)
    assert "Example: webweft crawl sitemap" in cli("help", "crawl", "sitemap").out
