"""Finding closed circles: loose rings, in which no two accounts need be alike.

What gives one away is that real links have passers-by, and a circle's have only its regulars.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from webweft.analysis.spear.shares import Floats, Shares, components

LEAST_CIRCLE = 5  # Regulars, and each one's links of any kind.
LEAST_IN_COMMON = 3.5  # The circle's links that a regular shares, on average.
DEVOTED = 1 / 4  # The least part of a regular's links that are the circle's.
PASSERS_BY = 1 / 4  # The greatest part of a link's sharers that are not regulars.


def circle_links(shares: Shares) -> NDArray[np.bool_]:
    """Which links are a circle's, with those that only one of its regulars shared."""
    by_link = shares.matrix(np.ones(len(shares.users)))
    links, held = _peel(shares, by_link)
    if links.any():
        rows = by_link[links]
        of_user, of_link = components(rows)
        # Friends agree by chance, so each separate group must be large and close enough itself.
        regulars, common = np.bincount(of_user, held > 0), np.bincount(of_user, held)
        is_circle = (regulars >= LEAST_CIRCLE) & (common >= LEAST_IN_COMMON * regulars)
        links[links] = is_circle[of_link]
        links |= (shares.sharers == 1) & (by_link @ (held * is_circle[of_user]) > 0)
    return links


def _peel(shares: Shares, by_link: csr_array) -> tuple[NDArray[np.bool_], Floats]:
    """The links that have few passers-by, and how many of them each regular shares.

    Links that fail are taken off, and then the users who are no longer regulars, until none fails.
    The regulars of a busy topic pass as one large circle. Then the links with the most passers-by
    are taken off too, until that circle has come apart and only a separate one can be left.
    """
    by_user, links = by_link.T.tocsr(), shares.sharers > 1
    public = by_user @ links
    # A private link is half as much a sign of other interests, since it costs nothing to make.
    needed = np.maximum(DEVOTED * (public + shares.links_shared) / 2, 2)
    held, regular = public.copy(), (public >= needed) & (shares.links_shared >= LEAST_CIRCLE)
    passers_by, is_busy = by_link @ ~regular, False
    while links.any():
        failed = links & (passers_by > PASSERS_BY * shares.sharers)
        if not failed.any():
            has_most_users = 2 * np.count_nonzero(held) > np.count_nonzero(public)
            has_most_shares = 2 * public[regular].sum() > public.sum()
            is_open = passers_by[links].any()
            is_busy = bool(has_most_users or (is_busy and has_most_shares and is_open))
            if not is_busy:
                break
            sharers = shares.sharers * links
            openness = (passers_by * links) + sharers / (sharers.max() + 1)
            failed = openness >= np.quantile(openness, 0.9, weights=sharers, method="inverted_cdf")
        links &= ~failed
        held -= np.bincount(by_link[failed].indices, minlength=len(held))
        lapsed = regular & (held < needed)
        regular &= ~lapsed
        passers_by += np.bincount(by_user[lapsed].indices, minlength=len(links))
    return links, held * regular
