"""One topic's experts and links."""

from markupsafe import Markup

from webweft.pipelines.report.contents import Part
from webweft.pipelines.report.tables import Column, Table
from webweft.pipelines.report.templating import render
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.feeds.secret_urls import hider, possible_secrets
from webweft.pipelines.store.shares import StoredTopic

MOST_ROWS = 5000

_EXPERTS = (
    Column("Rank", "rank"),
    Column("User"),
    Column("Expertise", "score"),
    Column("Links", "number"),
    Column("Found first", "number"),
    Column("Followers", "number"),
    Column("Note"),
)
_LINKS = (
    Column("Rank", "rank"),
    Column("Link", "link"),
    Column("Quality", "score"),
    Column("Sharers", "number"),
    Column("Found by"),
)


def draw(store: Store, part: Part) -> Markup | None:
    # It brings scipy, which a store with no topic should not wait for.
    from webweft.pipelines.spear.stored import rank_topic

    if not (ranking := rank_topic(StoredTopic(store, part.run.target), part.run.id)):
        return None
    experts = [(at.rank, at.name, at.score, *why) for at, *why in ranking.top_users(MOST_ROWS)]
    links = [(at.rank, at.name, at.score, *why) for at, *why in ranking.top_links(MOST_ROWS)]
    return render(
        "shares.html",
        part=part,
        ranking=ranking,
        experts=Table(_EXPERTS, [(rank, _shown(user), *rest) for rank, user, *rest in experts]),
        links=Table(_LINKS, [(*rest, _shown(finder)) for *rest, finder in links]),
    )


def _shown(user: object) -> object:
    """A user may be named by the URL of a private feed."""
    return hider(possible_secrets(user))(user) if isinstance(user, str) else user
