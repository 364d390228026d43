"""Rules for prediction with expert advice: each sets the weights of a set of candidates.

Give one to a blend as `rule=`, or to an `Allocator`. The default is `MultiScale`. The others come
from the literature and have proved bounds, which a report gives as `bounds` while their
assumptions hold. To write your own, subclass `NumPyRule`, or for speed `Rule`.

A candidate's regret in a round is the loss of the weighted average minus its own, so it is positive
when the candidate did better.
"""

from streamregret.experts.ada_normal_hedge import AdaNormalHedge
from streamregret.experts.base import Rule
from streamregret.experts.fixed_share import FixedShare
from streamregret.experts.geometric_cover import GeometricCover
from streamregret.experts.hedge import Hedge
from streamregret.experts.ml_poly import MLPoly
from streamregret.experts.multi_scale import MultiScale
from streamregret.experts.numpy_rule import NumPyRule
from streamregret.experts.regret_matching import RegretMatching

__all__ = [
    "AdaNormalHedge",
    "FixedShare",
    "GeometricCover",
    "Hedge",
    "MLPoly",
    "MultiScale",
    "NumPyRule",
    "RegretMatching",
    "Rule",
]
