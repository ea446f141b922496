"""The `webweft` script: Scrapy's command line with our settings, in any folder."""

import os
import signal
import sys
from typing import TYPE_CHECKING

from webweft import __version__
from webweft.crawlers.runtime.interrupts import leave_on_signal
from webweft.pipelines.errors import Exit

if TYPE_CHECKING:  # Scrapy takes half a second to import, so that waits until Ctrl-C is handled.
    from webweft.crawlers.cli.base import BaseCommand

SETTINGS_MODULE = "webweft.crawlers.settings"
SCRAPY_COMMANDS = ("fetch", "list", "runspider", "settings", "shell", "version")


def own_commands() -> dict[str, type["BaseCommand"]]:
    from scrapy.utils.misc import walk_modules_iter

    from webweft.crawlers.cli.base import BaseCommand

    return {
        module.__name__.rpartition(".")[2]: module.Command
        for module in walk_modules_iter("webweft.crawlers.cli.commands")
        if issubclass(getattr(module, "Command", object), BaseCommand)
    }


def main() -> None:
    leave_on_signal()
    from scrapy.cmdline import execute
    from scrapy.settings import Settings

    from webweft.crawlers.runtime.console import say
    from webweft.pipelines.wording import suggestion

    if sys.argv[1:2] == ["help"]:
        sys.argv[1:] = [*sys.argv[2:], "--help"]
    words = [word for word in sys.argv[1:] if not word.startswith("-")]
    commands = own_commands()
    if sys.argv[1:] == ["--version"]:
        print(f"webweft {__version__}")
    elif not words:
        print("Usage: webweft COMMAND [options]\n")
        for name, command in commands.items():
            print(f"  {name:<10}{command().short_desc()}")
        print(f"\nScrapy's own also work: {', '.join(SCRAPY_COMMANDS)}.")
        print("Each explains itself with --help. To begin:\n")
        print("  webweft crawl sitemap -a domain=example.com -O pages.csv")
    elif words[0] not in (*commands, *SCRAPY_COMMANDS):
        say(f"error: there is no command {words[0]!r}{suggestion(words[0], commands)}")
        sys.exit(Exit.BAD_INPUT)
    else:
        # Scrapy's own search for settings would take up a scrapy.cfg in the user's folder.
        os.environ["SCRAPY_SETTINGS_MODULE"] = SETTINGS_MODULE
        settings = Settings()
        settings.setmodule(SETTINGS_MODULE, priority="project")
        settings.set("TWISTED_REACTOR_ENABLED", False, priority="project")
        if words[0] == "shell":  # There it cancels a line.
            signal.signal(signal.SIGINT, signal.default_int_handler)
        execute(settings=settings)
