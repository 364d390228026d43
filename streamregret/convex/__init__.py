"""Methods of online convex optimisation, and the domains that their points can be kept in.

Give a method to `ConvexRegressor` or `ConvexClassifier` to train a linear model, or to
`OnlineOptimizer` for a loss of your own. None of them needs to know the number of rounds. To write
your own, subclass `Method`.
"""

from streamregret.convex.adagrad import AdaGrad
from streamregret.convex.ader import Ader
from streamregret.convex.base import Method
from streamregret.convex.coin_betting import CoinBetting
from streamregret.convex.domains import Ball, Box, Domain, Simplex, Unconstrained
from streamregret.convex.entropic import EntropicMirrorDescent
from streamregret.convex.gradient_descent import (
    EuclideanMirrorDescent,
    GradientDescent,
    StronglyConvexDescent,
)
from streamregret.convex.newton import OnlineNewtonStep
from streamregret.convex.regularized_leader import FollowTheRegularizedLeader

__all__ = [
    "AdaGrad",
    "Ader",
    "Ball",
    "Box",
    "CoinBetting",
    "Domain",
    "EntropicMirrorDescent",
    "EuclideanMirrorDescent",
    "FollowTheRegularizedLeader",
    "GradientDescent",
    "Method",
    "OnlineNewtonStep",
    "Simplex",
    "StronglyConvexDescent",
    "Unconstrained",
]
