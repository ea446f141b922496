import argparse

from webweft.crawlers.addon import Addon
from webweft.crawlers.cli.base import BaseCommand
from webweft.crawlers.runtime import console
from webweft.pipelines.errors import BadInput


class Command(BaseCommand):
    about = "Work on the site maps and feed polls that are shared through Redis"
    usage = "[-s REDIS_URL=URL] [options]"
    notes = (
        "It takes each run's arguments from Redis, and secrets from its own environment.\n"
        "It runs until stopped. A REDIS_URL with a password belongs in the environment."
    )
    example = "-s REDIS_URL=redis://host:6379/0"

    def execute(self, options: argparse.Namespace) -> None:
        from webweft.crawlers.cluster.worker import Supervisor

        if not self.settings["REDIS_URL"]:
            raise BadInput("a worker needs REDIS_URL, such as redis://host:6379/0")
        Addon().update_settings(self.settings)
        console.format_log(self.settings)
        Supervisor(self.settings).serve()
