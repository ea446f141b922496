"""The commands and jobs that webweft has, so that a new one is checked without being listed."""

from scrapy.settings import Settings
from scrapy.spiderloader import SpiderLoader

from webweft.crawlers.cli.main import own_commands

COMMANDS = own_commands()
_LOADER = SpiderLoader(Settings({"SPIDER_MODULES": ["webweft.crawlers.spiders"]}))
JOBS = {name: _LOADER.load(name) for name in sorted(_LOADER.list())}
