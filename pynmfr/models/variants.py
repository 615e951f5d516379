"""The two models that add a parameter to the standard one."""

from typing import Any, Self

import numpy as np
import pandas as pd

from pynmfr.common.arguments import is_number, number
from pynmfr.common.types import Floats, Integers
from pynmfr.data.labels import in_order, preferred, real_labels
from pynmfr.data.table import Table, as_table
from pynmfr.errors import NMFValueError
from pynmfr.models.standard import NMFstd


class NMFns(NMFstd):
    """The nonsmooth model ``V ≈ W S H`` (Pascual-Montano et al. 2006).

    S mixes a share of every component into each. The method "nsNMF" fits this model, and makes up
    for the smoothing with sparser factors.

    Parameters
    ----------
    W, H : matrix, optional
        The factors, which are copied.
    theta : float, default 0.5
        From 0 to 1: how much S smooths, and so how sparse the factors must become. At 0 this is the
        standard model.

    See Also
    --------
    smoothing : The matrix S.
    nmfModel : Build one from a rank or a shape, with ``model="NMFns"``.
    sparseness : Measure how sparse the factors are.

    Examples
    --------
    >>> NMFns([[1, 0]], [[4], [0]], theta=0.5).fitted().tolist()
    [[3.0]]
    """

    slots = ("theta",)

    def __init__(self, W: Any = None, H: Any = None, theta: float = 0.5) -> None:
        super().__init__(W, H)
        self.theta = theta

    @property
    def theta(self) -> float:
        """The smoothing parameter."""
        return self._theta

    @theta.setter
    def theta(self, value: float) -> None:
        self._theta = number(value, "theta", 0, 1)

    def as_product(
        self, S: Any = None, theta: float | None = None, **slots: Any
    ) -> tuple[Floats, Floats]:
        w, h = super().as_product(**slots)
        table = as_table(self.smoothing(theta) if S is None else S, "S")
        for axis in 0, 1:
            table = table.in_order(axis, "components", self.component_labels, as_in_r=True)
        between = table.numbers()
        if between.shape != (len(h), len(h)):
            raise NMFValueError(f"S must be {len(h)} x {len(h)}; its shape is {between.shape}.")
        return w, between @ h

    def __repr__(self) -> str:
        return f"{super().__repr__()}\ntheta: {self.theta:.7g}"


class NMFOffset(NMFstd):
    """The model ``V ≈ W H + offset``, with a baseline for each feature (Badea 2008).

    The method "offset" fits it. The baseline takes up what all the samples share, so that the
    components show how they differ.

    Parameters
    ----------
    W, H : matrix, optional
        The factors, which are copied.
    offset : vector or float, optional
        A value for each feature, or one for all, which is added to every column. Without it,
        nothing is added.

    Attributes
    ----------
    baseline : ndarray or None
        The offset without its labels.

    See Also
    --------
    offset : Read the baseline.
    nmfModel : Build one from a rank or a shape, with ``model="NMFOffset"``.

    Examples
    --------
    >>> NMFOffset([[1], [2]], [[3]], offset=[10, 20]).fitted().tolist()
    [[13.0], [26.0]]
    """

    slots = ("offset",)

    def __init__(self, W: Any = None, H: Any = None, offset: Any = None) -> None:
        super().__init__(W, H)
        self.baseline: Floats | None = None
        self.offset = offset

    @property
    def offset(self) -> "Floats | pd.Series[float] | None":
        """The baseline of each feature, or None."""
        if self.baseline is None or not self.is_labelled:
            return self.baseline
        return pd.Series(self.baseline, self.features, copy=False)

    @offset.setter
    def offset(self, value: Any) -> None:
        value = self._paired(value)
        self.baseline = None if value is None else self._checked(value)
        if isinstance(value, pd.Series):
            self.features = preferred(self.features, real_labels(value.index))

    def _paired(self, offset: Any) -> Any:
        offset = offset.squeeze() if isinstance(offset, pd.DataFrame) else offset
        return in_order(offset, "offset", "features", self.withheld[0], self.features, as_in_r=True)

    def _checked(self, offset: Any) -> Floats:
        offset = np.full(len(self.w), offset) if is_number(offset) else offset
        values = as_table(np.reshape(np.asarray(offset), (-1, 1)), "offset").numbers()[:, 0]
        if len(values) != len(self.w):
            raise NMFValueError(
                f"offset needs a value for each of {len(self.w)} features; it has {len(values)}."
            )
        return values.copy()

    def as_product(self, offset: Any = None, **slots: Any) -> tuple[Floats, Floats]:
        w, h = super().as_product(**slots)
        offset = self.baseline if offset is None else self._paired(offset)
        if offset is None:
            return w, h
        return np.column_stack([w, self._checked(offset)]), np.vstack([h, np.ones(h.shape[1])])

    def check(self, role: str, signed: bool = False) -> None:
        super().check(role, signed)
        if self.baseline is not None:
            Table(f"The offset of {role}", self.baseline[:, None], self.features).checked(signed)

    def with_factors(self, w: Floats, h: Floats) -> Self:
        model = super().with_factors(w, h)
        model.baseline = None if self.baseline is None else self.baseline.copy()
        return model

    def _check_resize(self, factor: str) -> None:
        super()._check_resize(factor)
        if factor == "W" and self.baseline is not None:
            raise NMFValueError("W must keep a row for each offset; set the offset to None first.")

    def subset(self, features: Integers, samples: Integers, components: Integers) -> Self:
        model = super().subset(features, samples, components)
        model.baseline = None if self.baseline is None else self.baseline[features]
        return model

    @property
    def T(self) -> Self:
        if self.baseline is not None:
            raise NMFValueError(
                "An offset belongs to the features, so the model cannot be transposed. "
                "Transpose nmfModel(basis(x), coef(x)) to do without it."
            )
        return super().T

    def __repr__(self) -> str:
        shown = "none"
        if self.baseline is not None:
            more = " ..." if len(self.baseline) > 5 else ""
            shown = f"[ {' '.join(f'{value:.7g}' for value in self.baseline[:5])}{more} ]"
        return f"{super().__repr__()}\noffset: {shown}"
