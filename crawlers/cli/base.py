"""What the commands share: a user's mistake is one line and the right exit status."""

import argparse
import os
import sys
import traceback
from abc import abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from scrapy.commands import ScrapyCommand
from scrapy.exceptions import UsageError
from scrapy.settings import Settings

from webweft.crawlers.addon import Addon
from webweft.crawlers.runtime import console
from webweft.crawlers.runtime.interrupts import leave_on_signal, restoring_signals
from webweft.pipelines.errors import BadInput, Exit, WebweftError
from webweft.pipelines.output import files
from webweft.pipelines.output.files import Output
from webweft.pipelines.store.database import Store, explaining_errors, snapshot

T = TypeVar("T")


class _StoreOnce(argparse.Action):
    """Refuses a second value for an option, where argparse would keep the last without a word."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option_string: str | None = None,
    ) -> None:
        earlier = vars(namespace).setdefault("_given", {})
        if option_string and earlier.setdefault(self.dest, values) != values:
            parser.error(f"{option_string} is given more than once, and takes one value")
        setattr(namespace, self.dest, values)


class BaseCommand(ScrapyCommand):
    """A command of ours. A subclass describes itself in the attributes below, and has `execute`."""

    requires_project = True
    requires_crawler_process = False
    default_settings = {"TWISTED_REACTOR_ENABLED": False}
    settings: Settings

    about: str
    usage: str  # What follows the command's name, as in `example`.
    notes = ""
    example = ""
    argument_hint = ""  # Ends the error for an unexpected argument.

    @abstractmethod
    def execute(self, options: argparse.Namespace) -> Exit | None:
        """Do the command's work, and return its exit status. None stands for `Exit.DONE`."""

    def short_desc(self) -> str:
        return self.about

    def syntax(self) -> str:
        return self.usage

    def more_help(self) -> str:
        """Return the text that ends `--help`."""
        return f"{self.notes}\n\nExample: {self._invocation()} {self.example}".lstrip()

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        parser.register("action", None, _StoreOnce)  # For every option that names no action.
        super().add_options(parser)
        parser.usage = f"{self._invocation()} {self.usage}"
        parser.epilog = self.more_help()
        parser.formatter_class = argparse.RawDescriptionHelpFormatter
        parser.allow_abbrev = False
        parser.error = refuse  # type: ignore[method-assign]

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        if args:
            refuse(f"unexpected argument {args[0].partition('=')[0]!r}{self.argument_hint}")
        Addon.update_pre_crawler_settings(self.settings)
        if opts.loglevel:
            opts.loglevel = opts.loglevel.upper()
        try:
            super().process_options(args, opts)
        except UsageError as error:
            refuse(str(error))
        if self.settings["LOG_LEVEL"] not in ("DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"):
            refuse("the log level is one of DEBUG, INFO, WARNING, ERROR and CRITICAL")

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        self.exitcode = Exit.UNFINISHED
        try:
            with restoring_signals(), explaining_errors(self.store_path()):
                leave_on_signal(files.discard_drafts)
                self.exitcode = self.execute(opts) or Exit.DONE
        except WebweftError as problem:
            console.say(f"error: {problem}")
            self.exitcode = problem.status
        except MemoryError:
            console.say("error: out of memory")
        except BrokenPipeError:
            self.exitcode = Exit.DONE  # The reader, such as `head`, has all that it wants.
        except Exception:
            traceback.print_exc()
        _flush_standard_output()

    def open_store(self, *, check: bool = True) -> AbstractContextManager[Store]:
        return snapshot(self.store_path(), check=check)

    def add_output_option(self, parser: argparse.ArgumentParser, about: str) -> None:
        parser.add_argument("-O", "--overwrite-output", dest="output", metavar="FILE", help=about)

    def check_output(self, output: Output, *inputs: str | None) -> Output:
        """Return the output. Raises `BadInput` if it would replace the store or an input."""
        if output.path:
            files.refuse_store_as_output(output.path, self.settings["WEBWEFT_STORE"])
            files.refuse_input_as_output(output.path, *inputs)
        return output

    def _invocation(self) -> str:
        return f"{console.program()} {type(self).__module__.rpartition('.')[2]}"

    def store_path(self) -> Path:
        return Path(self.settings["WEBWEFT_STORE"]).expanduser()


def as_option(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def option_type(parse: Callable[[str], T]) -> Callable[[str], T]:
    """Make an option's `type` of a parser, keeping the messages that argparse would replace."""

    def checked(text: str) -> T:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(error) from None

    return checked


def refuse(message: str) -> NoReturn:
    """Report a mistake in the command line, and exit."""
    console.say(f"error: {message}")
    sys.exit(BadInput.status)


def _flush_standard_output() -> None:
    # What could not be written would be tried again at exit, and fail with a traceback.
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
