import argparse
import codecs
import os
import sys
from collections.abc import Callable
from pathlib import Path

from scrapy import Spider
from scrapy.commands import BaseRunSpiderCommand
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.spiderloader import get_spider_loader

from webweft.crawlers.cli.base import BaseCommand, refuse
from webweft.crawlers.cli.configured import configured_arguments
from webweft.crawlers.cli.repeating import is_repeated_run, repeat_this_command
from webweft.crawlers.runtime import console
from webweft.crawlers.runtime.arguments import describe_arguments, read_arguments
from webweft.crawlers.runtime.spider import JobSpider
from webweft.pipelines.errors import BadInput, Exit
from webweft.pipelines.output.feed_export import append_by_default, refuse_to_append
from webweft.pipelines.output.files import Output
from webweft.pipelines.wording import suggestion

JOBS = ("sitemap", "wikirace", "feeds", "shares")
_SPIDERS = "webweft.crawlers.spiders"
_WHOLE_NUMBERS = ("DOWNLOAD_MAXSIZE", "REDIRECT_MAX_TIMES", "RETRY_TIMES", "URLLENGTH_LIMIT")
_SWITCHES = ("COOKIES_ENABLED", "DOWNLOAD_VERIFY_CERTIFICATES", "RETRY_ENABLED", "ROBOTSTXT_OBEY")


class Command(BaseCommand, BaseRunSpiderCommand):
    about = "Map a site, race between pages, follow feeds or collect shared links"
    usage = "JOB [-a NAME=VALUE ...] [-O FILE] [options]"
    argument_hint = ": give a job's arguments as -a NAME=VALUE, which --help lists"

    def more_help(self) -> str:
        if "-h" not in sys.argv and "--help" not in sys.argv:
            return ""  # Importing every spider takes time.
        jobs = [job for job in self._spiders().values() if issubclass(job, JobSpider)]
        named = [job for job in jobs if job.name in sys.argv]
        return "\n\n".join(
            f"{job.name}: {job.__doc__}\n\n{describe_arguments(job.arguments_class)}\n\n"
            f"  Example: {console.program()} crawl {job.name} {job.example}"
            for job in named or jobs
        )

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("job", metavar="JOB", help=", ".join(JOBS))

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        opts.pairs = opts.spargs  # Scrapy keeps only the last of a repeated name.
        for names in (opts.output or [], opts.overwrite_output or []):
            names[:] = map(self._feed_name, names)
        super().process_options(args, opts)
        append_by_default(self.settings)
        console.format_log(self.settings)

    def execute(self, options: argparse.Namespace) -> Exit:
        if options.job in JOBS and self.settings.getlist("SPIDER_MODULES") == [_SPIDERS]:
            # The others would take a twentieth of a second to import.
            self.settings.set("SPIDER_MODULES", [f"{_SPIDERS}.{options.job}"], "cmdline")
        spiders = self._spiders()
        if options.job not in spiders:
            raise BadInput(f"there is no job {options.job!r}{suggestion(options.job, spiders)}")
        self._check_settings()
        spider = spiders[options.job]
        if issubclass(spider, JobSpider):
            return self._run_job(spider, options)
        process = AsyncCrawlerProcess(self.settings)
        crawler = process.create_crawler(spider)
        crawl = process.crawl(crawler, **options.spargs)
        process.start()
        crawl.result()
        return Exit.UNFINISHED if crawler.stats.get_value("log_count/ERROR") else Exit.DONE

    def _run_job(self, job: type[JobSpider], options: argparse.Namespace) -> Exit:
        from webweft.crawlers.cli.running import run_job

        if "REDIS_URL" in _by_name(options.set) and not job.tasks:
            raise BadInput(f"{options.job} runs on one machine: only sitemap and feeds use Redis")
        given = configured_arguments(options.job) | _by_name(options.pairs)
        if job.name == "sitemap" and "every" in given:
            for name, feed in self.settings.getdict("FEEDS").items():
                if feed.get("mode") == "append" and name != "stdout:":
                    refuse_to_append(name, feed.get("format"))
            if not is_repeated_run():
                return repeat_this_command(read_arguments(job.arguments_class, given).every)
            del given["every"]
        process = AsyncCrawlerProcess(self.settings)
        return run_job(process, process.create_crawler(job), given)

    def _spiders(self) -> dict[str, type[Spider]]:
        loader = get_spider_loader(self.settings)
        return {name: loader.load(name) for name in sorted(loader.list())}

    def _feed_name(self, name: str) -> str:
        """Read a file's name as the other commands do. Scrapy takes "at12:30.csv" for a URI."""
        if "://" in name or name.startswith("stdout:"):
            return name
        formats = dict.fromkeys(["csv", *self.settings.getwithbase("FEED_EXPORTERS")])
        try:
            output = Output.parse(name, formats)
        except BadInput as mistake:
            refuse(str(mistake))
        path = str(output.path or "-")
        if ":" in path and not Path(path).is_absolute():
            path = f"./{path}"
        return f"{path}:{output.format}"

    def _check_settings(self) -> None:
        checks: dict[str, Callable[[str], object]] = {
            **dict.fromkeys(_WHOLE_NUMBERS, self.settings.getint),
            **dict.fromkeys(_SWITCHES, self.settings.getbool),
            "DOWNLOAD_TIMEOUT": self.settings.getfloat,
            "FEED_EXPORT_ENCODING": lambda name: codecs.lookup(self.settings[name]),
            "LOG_FILE": lambda name: Path(self.settings[name] or os.devnull).open("ab").close(),
        }
        for name, check in checks.items():
            try:
                check(name)
            except (ValueError, LookupError, OSError) as error:
                raise BadInput(f"{name} cannot be {self.settings[name]!r}: {error}") from None


def _by_name(pairs: list[str]) -> dict[str, list[str]]:
    """Group NAME=VALUE pairs by name."""
    given: dict[str, list[str]] = {}
    for pair in pairs:
        name, _, value = pair.partition("=")
        given.setdefault(name, []).append(value)
    return given
