"""What a log can say of a challenger whose choices are almost never shown to some users.

True importance weights average 1. The sum that a log has seen falls short of that by the rounds in
which the challenger's choice had next to no chance, and the log says nothing of those.
"""

from dataclasses import replace

from streamregret.compiled import kernel
from streamregret.regret.report.regrets import Estimate

FEWEST_ITEMS, LEAST_MEAN_WEIGHT, ERRORS = 30, 0.75, 2.0


def lacks_support(items: float, weight: float, spread: float) -> bool:
    """Whether the weights fall far short, and by more than those seen could make up by chance.

    `weight` is the sum of w over so many `items`, and `spread` the sum of (w - 1)^2.
    """
    far_short = items >= FEWEST_ITEMS and weight < LEAST_MEAN_WEIGHT * items
    return far_short and (items - weight) ** 2 > ERRORS**2 * spread


compiled_lacks_support = kernel(lacks_support)


def as_supported(found: Estimate, weight: float, spread: float, lowest: float) -> Estimate:
    """Without support there is only a lower bound, in which unseen rounds earn the `lowest` reward.

    The other estimates would take the users who did get the item for all users.
    """
    if found.ips is None or not lacks_support(found.rounds, weight, spread):
        return found
    mean = weight / found.rounds
    return replace(
        found,
        ips=found.ips + lowest * (1 - mean),
        self_normalised=None,
        doubly_robust=None,
        refusal=f"partial support: weights average {mean:.2f}, so IPS may be too low",
    )
