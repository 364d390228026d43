"""The best sequence of linear models with a limited number of switches."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from streamregret.compiled import Matrix
from streamregret.convex.hindsight import Solution
from streamregret.convex.hindsight.linear import Problem

MAX_BLOCKS = 32
BUDGET = 2e9
"""Multiplications to spend on the grid, which has fewer blocks where a fit costs more."""


class Piecewise(NamedTuple):
    edges: list[int]
    """Piece i covers the rows from `edges[i]` up to `edges[i + 1]`."""
    pieces: list[Solution]
    gap: float


def best_pieces(rounds: Problem, switches: int) -> Piecewise:
    """Find the best switches on a grid, then move each to its best round.

    With a block for each round that is exact. Otherwise the gap comes from a comparator that is
    excused one block at each switch, which no true sequence can beat.
    """
    rows = len(rounds.design)
    blocks = max(1, min(rows, MAX_BLOCKS, int(math.sqrt(6 * BUDGET / rounds.cost))))
    grid = [rows * block // blocks for block in range(blocks + 1)]
    losses, floors = np.full((2, blocks + 1, blocks + 1), math.inf)
    guess = None
    for a, b in itertools.combinations(range(blocks + 1), 2):
        fit = rounds.fit(grid[a], grid[b], guess)
        guess = fit.weights
        floors[a, b] = fit.loss - fit.gap
        # Stretches that can all be separated must tie, or the solver's residue would pick switches.
        losses[a, b] = fit.loss if fit.loss > 1e-4 or not fit.gap else 0.0
    edges = [grid[at] for at in _cheapest(losses, switches)]
    pieces = _refine(rounds, edges)
    floor = _floor(floors, switches, excused=int(blocks < rows))
    return Piecewise(edges, pieces, max(sum(piece.loss for piece in pieces) - floor, 0.0))


def _cheapest(losses: Matrix, switches: int) -> list[int]:
    """The grid points of the cheapest cover by at most `switches` + 1 stretches."""
    costs, covers = losses[0], [[0, end] for end in range(len(losses))]
    for _ in range(min(switches, len(losses))):
        totals = costs[:, None] + losses
        covers = [
            [*covers[last], end] if totals[last, end] < (1 - 1e-9) * costs[end] else cover
            for end, (last, cover) in enumerate(zip(totals.argmin(axis=0), covers, strict=True))
        ]
        costs = np.minimum(costs, totals.min(axis=0))
    return covers[-1]


def _floor(floors: Matrix, switches: int, excused: int) -> float:
    np.fill_diagonal(floors, 0.0)
    costs = floors[0]
    for _ in range(min(switches, len(floors))):
        resumed = np.minimum(costs, np.append(np.zeros(excused), costs[: costs.size - excused]))
        costs = (resumed[:, None] + floors).min(axis=0)
    return float(costs[-1])


def _refine(rounds: Problem, edges: list[int]) -> list[Solution]:
    """Fit the pieces and move `edges`, in turn. Neither can raise the loss."""
    for remaining in range(8, -1, -1):
        pieces = [rounds.fit(start, stop) for start, stop in itertools.pairwise(edges)]
        before = edges.copy()
        for i in range(1, len(pieces) if remaining else 0):
            excess = rounds.losses(pieces[i - 1].weights) - rounds.losses(pieces[i].weights)
            totals = excess[edges[i - 1] : edges[i + 1] - 1].cumsum()
            edges[i] = edges[i - 1] + 1 + int(totals.argmin())
        if edges == before:
            break
    return pieces
