"""Rules that weight candidates. Give one to a blend as `rule=`, or to an `Allocator`."""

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
