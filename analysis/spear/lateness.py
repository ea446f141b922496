"""What the guarded method holds against a user who comes late."""

import numpy as np

from webweft.analysis.spear.shares import Floats, Shares

LATE_BY_CHANCE = 2  # Standard deviations.
LATENESS_POWER = 4


def timeliness(shares: Shares) -> Floats:
    """For each user, 1 unless they come late more often than chance explains, and then less.

    A share's lateness is (earlier - later) / n, between -1 and 1. At a random place among n it has
    mean 0 and variance (1 - 1/n²) / 3. The factor is (1 - L)⁴, where L is the user's mean lateness
    less two standard errors, or 0. One or two late shares therefore cost nothing.
    """
    lateness = shares.sum_by_user((shares.earlier - shares.later) / shares.voices[shares.links])
    variance = shares.sum_by_user(((1 - shares.voices**-2.0) / 3)[shares.links])
    surely_late = np.maximum(lateness - LATE_BY_CHANCE * np.sqrt(variance), 0)
    factors: Floats = (1 - surely_late / shares.links_shared) ** LATENESS_POWER
    return factors
