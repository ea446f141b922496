from dataclasses import dataclass, field


@dataclass
class Rendering:
    """What a page's scripts made of it."""

    url: str  # Where its router has taken it.
    html: str | None = None  # None if it left, hung or crashed.
    leaves_for: str | None = None  # The page that it asked the browser to load in its place.
    errors: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)  # Requests, by the name of their file.
    logged: list[str] = field(default_factory=list)  # Exceptions that it caught.

    def mishaps(self) -> list[str]:
        """These are errors only if they leave the page without its content."""
        failed = [f"a request failed: {cause}" for cause in self.failed.values()]
        return failed or [f"caught {said}" for said in self.logged]

    def note_request(self, url: str, failure: str | None) -> None:
        """Some apps look for a file in one folder after another, and only the last try counts."""
        url = url.partition("?")[0]  # A query may hold a token.
        name = url.rpartition("/")[2]
        if failure:
            self.failed[name] = f"{url}: {failure}"
        else:
            self.failed.pop(name, None)
