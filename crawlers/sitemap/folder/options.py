"""The options of `check`, which the command line, the config file and the API share."""

import re
from dataclasses import dataclass

from webweft.crawlers.parsing.scope import Domain
from webweft.crawlers.runtime.arguments import argument, flag, one_of, pattern
from webweft.crawlers.sitemap.folder.providers import PROVIDERS
from webweft.crawlers.sitemap.options import Options
from webweft.crawlers.sitemap.renaming import parse_base
from webweft.pipelines.audit.problems import parse_kinds

DEFAULT_FAIL_ON = ["error", "fragment"]


@dataclass(frozen=True)
class CheckOptions:
    paths: tuple[str, ...] = argument(
        str, "the folder of a built site, or Markdown files and folders that hold them", ()
    )
    base: str | None = argument(
        parse_base, "the URL at which the folder is published, or none (inferred by default)", None
    )
    host: str | None = argument(
        one_of(*PROVIDERS),
        f"resolve URLs as this host does: {', '.join(PROVIDERS)} (inferred by default)",
        None,
    )
    markdown: bool = argument(flag, "check a folder's Markdown, even if it has HTML", False)
    fail_on: tuple[list[str], ...] = argument(
        parse_kinds,
        f"exit with 1 on these kinds or severities of problem ({','.join(DEFAULT_FAIL_ON)})",
        (),
    )
    baseline: str | None = argument(
        str, "an earlier `export problems`, whose problems do not fail the check", None
    )
    exclude: tuple[re.Pattern[str], ...] = argument(
        pattern, "skip URLs that match this regular expression (may be repeated)", ()
    )
    external: bool = argument(flag, "check links to other sites too", False)
    content: bool = argument(flag, "keep each page, for `export content` and `search`", False)
    format: str | None = argument(
        one_of("text", "github", "junit"),
        "one of text, github for annotations, or junit (text; junit for -O FILE.xml)",
        None,
    )

    def for_the_map(self) -> Options:
        """Return the options of the map that a check makes. Its domain is filled in later."""
        return Options(
            Domain(()),
            exclude=self.exclude,
            external=self.external,
            fail_on=self.fail_on or (DEFAULT_FAIL_ON,),
            baseline=self.baseline,
            content=self.content,
        )
