"""Tells a feature whose units have shrunk from one that has only stopped varying for a while."""

from streamregret.compiled import Vector, kernel
from streamregret.convex.filters.standardiser import PerFeature

NARROW = 0.25
"""A lull lasts while a feature's standard score stays this close to where it began."""
CONVINCING = 6.0
"""In standard errors."""
STEEP = 2.0
"""In the label's scales for each of the feature's: more than a well-scaled feature's weight."""


class ScaleChangeDetector(PerFeature, tag="scale change detector"):
    """While a feature varies little, regresses the changes in the model's error on its changes.

    If the feature is merely quiet, its small changes do not explain the error, and its scale and
    weight should be kept. If they do explain it, with a steep slope, its units have shrunk. Changes
    are used because errors that are merely persistent cancel in them.
    """

    error: float
    change: float
    level: Vector
    squares: Vector
    products: Vector
    product_squares: Vector

    @kernel
    def observe(self, error: float) -> None:
        """Begin a round with its error, in the label's scale."""
        self.change, self.error = error - self.error, error

    @kernel
    def has_shrunk(self, i: int, value: float, last: float, scale: float) -> bool:
        if not abs(value - self.level[i]) < NARROW * scale:
            self.level[i] = value
            self.squares[i] = self.products[i] = self.product_squares[i] = 0.0
            return False
        step = (value - last) / scale
        self.squares[i] += step**2
        self.products[i] += step * self.change
        self.product_squares[i] += (step * self.change) ** 2
        steep = abs(self.products[i]) > STEEP * self.squares[i]
        return bool(steep and self.products[i] ** 2 > CONVINCING**2 * self.product_squares[i])
