"""What the API's long calls share: their settings, a thread to run on, and a progress bar."""

import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from os import PathLike, fspath
from typing import Any, TypeAlias, TypeVar

from scrapy.settings import Settings
from scrapy.utils.reactor import is_reactor_installed
from tqdm import tqdm

from webweft.crawlers.addon import Addon

T = TypeVar("T")
AnyPath: TypeAlias = str | PathLike[str]

QUIET_SECONDS = 1.0  # A call that ends sooner shows no bar.
TICK_SECONDS = 0.2
_WITH_TOTAL = "{desc}: {percentage:3.0f}%|{bar}| {n:,}/{total:,} [{elapsed}]"
_WITHOUT_TOTAL = "{desc} [{elapsed}]"


def settings_for(store: AnyPath | None, given: Mapping[str, Any] | None) -> Settings:
    settings = Settings({"TWISTED_REACTOR_ENABLED": is_reactor_installed(), "LOG_LEVEL": "WARNING"})
    Addon.update_pre_crawler_settings(settings)
    settings.update(dict(given or {}))
    if store:
        settings["WEBWEFT_STORE"] = fspath(store)
    return settings


def in_thread(work: Callable[[], T], on_interrupt: Callable[[], None] = lambda: None) -> T:
    """Run a function that starts an event loop. A notebook has one running already."""
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(work)
        try:
            return running.result()
        except KeyboardInterrupt:
            on_interrupt()
            raise


class Progress:
    """What a bar shows. The call sets it from any thread."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.counts: tuple[int, int] | None = None  # What is done, and the total.


@contextmanager
def progress_bar(text: str) -> Iterator[Progress]:
    """Show a bar while a block runs, in a terminal or a notebook. It is erased at the end."""
    progress = Progress(text)
    is_in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    if not (is_in_notebook or (sys.stderr and sys.stderr.isatty())):
        yield progress
        return
    ended = threading.Event()

    def draw() -> None:
        options = {"leave": False, "delay": QUIET_SECONDS, "miniters": 0}
        with tqdm(bar_format=_WITHOUT_TOTAL, **options) as bar:  # type: ignore[call-overload]
            while not ended.wait(TICK_SECONDS):
                bar.n, bar.total = progress.counts or (0, None)
                bar.bar_format = _WITH_TOTAL if bar.total else _WITHOUT_TOTAL
                bar.set_description_str(progress.text, refresh=False)
                bar.update(0)

    drawing = threading.Thread(target=draw, daemon=True)
    drawing.start()
    try:
        yield progress
    finally:
        ended.set()
        drawing.join()
