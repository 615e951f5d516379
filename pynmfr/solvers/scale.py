"""How each component's size is shared between its column of W and its row of H.

Multiplying the one and dividing the other leaves the fitted matrix as it is. R's methods scale
their factors in their own steps, as R does. All other scaling is here.
"""

import numpy as np

from pynmfr.common.types import Floats
from pynmfr.kernels.factor import Factor, divide, multiply, rescale
from pynmfr.kernels.program import Steps
from pynmfr.kernels.sums import totals
from pynmfr.solvers.penalties import Penalties, Penalty, Scaling, spread_out


def _by_component(penalty: Penalty, X: Factor) -> tuple[Floats, Floats]:
    """Return each component's share of the linear term, and twice that of the diagonal."""
    linear, diagonal = (spread_out(part, X) for part in penalty.terms(X)[1][:2])
    return (linear * X.items).sum(axis=1), (diagonal * X.items**2).sum(axis=1)


class Scale:
    """The scaling of one run: the highest that its method, its fixed terms or a penalty wants.

    Attributes
    ----------
    of_method : Scaling
        A method whose steps do not depend on the scale sets this to `FREE`.
    column_sum : float
        What the free columns of W are scaled to. Beside `fixed` ones it is their mean sum, so that
        the rows of H can be compared, and otherwise 1.
    """

    def __init__(self, fixed: Floats) -> None:
        self.of_method, self._of_terms, self.column_sum = Scaling.KEPT, Scaling.FREE, 1.0
        if fixed.any():
            self._of_terms, self.column_sum = Scaling.HELD, float(fixed.sum()) / fixed.shape[1]

    def _chosen(self, penalties: Penalties) -> Scaling:
        return max(self.of_method, self._of_terms, *(penalty.scaling for penalty in penalties))

    def steps(self, W: Factor, H: Factor, penalties: Penalties) -> Steps:
        """Return the steps that end each iteration, if there are any."""
        if self._chosen(penalties) != Scaling.HELD:
            return None
        sums, chosen = totals(W), W.free & H.free
        pairs = (W, divide), (H, multiply)
        return sums, [rescale(X, sums.out, chosen, how, self.column_sum) for X, how in pairs]

    def excess(self, W: Factor, H: Factor, penalties: Penalties) -> Floats | None:
        """Return what the columns of W are divided by in the result, if by anything."""
        if self._chosen(penalties) != Scaling.FREE:
            return None
        sums = W.values.sum(axis=1)
        return np.where(W.free & H.free & (sums > 0), sums, 1)

    def balance(self, W: Factor, H: Factor, penalties: Penalties) -> None:
        """Move to the scale at which the penalties are least, which the steps near only slowly."""
        is_open = self.of_method == Scaling.FREE and self._chosen(penalties) == Scaling.KEPT
        if not (is_open and all(penalty and penalty.is_constant for penalty in penalties)):
            return
        (a, b), (c, d) = _by_component(penalties[0], W), _by_component(penalties[1], H)
        # Multiplying W by t is best where ``a t + b t**2 = c / t + d / t**2``. The logarithm of the
        # ratio of those sides has a slope between 2 and 4 in log(t), so each of these steps leaves
        # at most a third of the distance. Five leave under 1% of it to the next review.
        chosen, t = W.free & H.free & (a + b > 0) & (c + d > 0), np.ones(len(a))
        for _ in range(5):
            t *= np.cbrt(
                np.divide(c / t + d / t**2, t * (a + b * t), np.ones(len(t)), where=chosen)
            )
        for X, multiplier in (W, t), (H, 1 / t):
            for values in X.values, X.buffer("previous"):  # so that any momentum stays as it is
                values *= multiplier[:, None]
