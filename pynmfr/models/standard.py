"""The interface of every model and fit, and the standard model ``V ≈ W H``."""

import copy
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from pynmfr.common.arguments import is_number, number
from pynmfr.common.memory import require_matrix
from pynmfr.common.types import Flags, Floats, Integers
from pynmfr.data.labels import (
    Matrix,
    Names,
    as_names,
    component_names,
    labelled,
    of_length,
    pairing,
    pick,
    positions,
    preferred,
)
from pynmfr.data.table import Table, as_table
from pynmfr.errors import NMFTypeError, NMFValueError, warn
from pynmfr.models.terms import NO_TERMS, Terms

AXES = ("features", "samples", "components")


class NMF(ABC):
    """What models and fits have in common. On a fit, each of these applies to its model.

    ``x[features, samples]`` and ``x[features, samples, components]`` subset by position
    from 0, mask or name. ``x[components]`` subsets the components, and gives the basis
    vector itself for a single one.

    See Also
    --------
    NMFstd : The standard model.
    NMFfit, NMFfitX : The results of one run, and of several.
    nmf : The function that fits a model.

    Examples
    --------
    >>> res = nmf(esGolub()[:200, :], 3, seed=1)
    >>> isinstance(res, NMF), res.shape, res[:10, :, [0, 2]].shape, res.T.shape
    (True, (200, 38, 3), (10, 38, 2), (38, 200, 3))
    """

    __iter__: Any = None  # else Python would iterate through __getitem__

    @property
    @abstractmethod
    def fit(self) -> "NMFstd":
        """The model itself."""

    @abstractmethod
    def subset(self, features: Integers, samples: Integers, components: Integers) -> Self:
        """Return a copy with the items at these positions."""

    @property
    @abstractmethod
    def T(self) -> "NMF":
        """The model of the transposed matrix."""

    @property
    def W(self) -> Matrix:
        """The basis, features by components. It shares the model's memory."""
        model = self.fit
        if not model.is_labelled:
            return model.w
        return labelled(model.w, model.features, model.component_labels)

    @W.setter
    def W(self, value: Any) -> None:
        self.fit.assign(value, "W")

    @property
    def H(self) -> Matrix:
        """The coefficients, components by samples. They share the model's memory."""
        model = self.fit
        if not model.is_labelled:
            return model.h
        return labelled(model.h, model.component_labels, model.samples)

    @H.setter
    def H(self, value: Any) -> None:
        self.fit.assign(value, "H")

    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of features, samples and components, as R's ``dim`` gives them."""
        return len(self.fit.w), self.fit.h.shape[1], len(self.fit.h)

    def fitted(self, W: Any = None, H: Any = None, **slots: Any) -> Matrix:
        """Return the estimate of V; see `pynmfr.fitted`."""
        model = shown = self.fit
        if W is not None or H is not None:
            given = NMFstd(model.W if W is None else W, model.H if H is None else H)
            features, samples = map(of_length, model.labels[:2], given.shape)
            shown = given.following("the factors", features, samples, as_in_r=True)
            model = model.with_factors(shown.w, shown.h)
            model.features = preferred(shown.features, features)
            model.samples, model.components = shown.samples, shown.components
        left, right = model.as_product(**slots)
        require_matrix(model.shape[:2], "The dense estimate")
        return labelled(left @ right, shown.features, shown.samples)

    def following(
        self,
        name: str,
        features: Names,
        samples: Names,
        components: Names = None,
        *,
        as_in_r: bool = False,
    ) -> Self:
        """Return a copy with its items in the order of these labels, or itself if they are.

        Offsets, fixed terms and weights move with their items. A message calls it `name`.
        """
        axes = zip(self.fit.labels, (features, samples, components), AXES, strict=True)
        orders = [pairing(own, wanted, name, items, as_in_r=as_in_r) for own, wanted, items in axes]
        if all(order is None for order in orders):
            return self
        sides = zip(orders, self.shape, strict=True)
        return self.subset(*(np.arange(n) if order is None else order for order, n in sides))

    def smoothing(self, theta: float | None = None) -> Floats:
        """Return ``S = (1 - theta) I + theta / rank``; see `pynmfr.smoothing`."""
        model = self.fit
        theta = getattr(model, "theta", None) if theta is None else theta
        if theta is None:
            raise NMFValueError(f"An {type(model).__name__} has no theta of its own; pass theta=.")
        rank, share = self.shape[2], number(theta, "theta", 0, 1)
        return (1 - share) * np.eye(rank) + share / max(rank, 1)

    def copy(self) -> Self:
        """Return a copy that shares no memory with this one."""
        return copy.deepcopy(self)

    def __getitem__(self, key: Any) -> Any:
        (n, p, rank), model = self.shape, self.fit
        keys = key if isinstance(key, tuple) else (slice(None), slice(None), key)
        keys = tuple(slice(None) if each is True else each for each in keys)
        if len(keys) not in (2, 3):
            raise NMFValueError(
                "Subset with x[features, samples] or x[features, samples, components]."
            )
        components = positions((*keys, slice(None))[2], rank, model.component_labels, "component")
        if np.isscalar(key):
            vector = model.w[:, components[0]].copy()
            return pd.Series(vector, model.features) if model.is_labelled else vector
        return self.subset(
            positions(keys[0], n, model.features, "feature"),
            positions(keys[1], p, model.samples, "sample"),
            components,
        )


class NMFstd(NMF):
    """The standard model, ``V ≈ W H``. `nmfModel` builds one in more ways.

    Parameters
    ----------
    W, H : matrix, optional
        The basis and the coefficients, which are copied. Where both name the components,
        the rows of H are put in the order of the columns of W.

    Attributes
    ----------
    w, h : ndarray
        The factors without their labels.
    features, samples, components : Index or None
        The labels, which can be assigned.

    See Also
    --------
    nmfModel : Build a model from a rank, a shape or fixed terms.
    NMFns, NMFOffset : The models that add a parameter to this one.
    NMF : Subsetting, and all else that models and fits have in common.

    Examples
    --------
    >>> NMFstd([[1], [2]], [[3, 4]]).fitted().tolist()
    [[3.0, 4.0], [6.0, 8.0]]
    """

    slots: ClassVar[tuple[str, ...]] = ()  # the parameters beyond W and H
    # The labels that are taken off during a run. What a user's function assigns is paired by them.
    withheld: tuple[Names, Names, Names] = (None, None, None)

    def __init__(self, W: Any = None, H: Any = None) -> None:
        basis = None if W is None else as_table(W, "W")
        coef = None if H is None else as_table(H, "H")
        basis = basis or Table("W", np.zeros((0, coef.shape[0] if coef else 0)))
        coef = coef or Table("H", np.zeros((basis.shape[1], 0)))
        if basis.shape[1] != coef.shape[0]:
            raise NMFValueError(
                f"W has {basis.shape[1]} columns but H has {coef.shape[0]} rows; "
                "both must equal the rank."
            )
        coef = coef.in_order(0, "columns of W", basis.columns, as_in_r=True)
        self.w: Floats = np.array(basis.numbers())
        self.h: Floats = np.array(coef.numbers())
        self.features: Names = basis.rows
        self.samples: Names = coef.columns
        of_w, of_h = component_names(basis.columns), component_names(coef.rows)
        if of_w is not None and of_h is not None and not of_w.equals(of_h):
            warn("W and H name the components differently; the names of W are kept.")
        self.components: Names = of_h if of_w is None else of_w
        self.misc: dict[str, Any] = {}
        self.bterms: Terms = NO_TERMS
        self.cterms: Terms = NO_TERMS

    def __setattr__(self, name: str, value: Any) -> None:
        if name in AXES:
            value = as_names(value, self.shape[AXES.index(name)], name)
        elif name in ("bterms", "cterms") and not isinstance(value, Terms):
            raise NMFTypeError(f"Fixed terms are set by nmfModel(..., {name}=) or by a formula.")
        super().__setattr__(name, value)

    @property
    def fit(self) -> "NMFstd":
        return self

    @fit.setter
    def fit(self, value: NMF) -> None:  # R's algorithms end with ``fit(start) <- model``
        self.__dict__ = vars(value.fit.copy().in_place_of(self, "The algorithm"))

    @property
    def is_labelled(self) -> bool:
        """Whether W and H are shown as DataFrames."""
        return not (self.features is None and self.samples is None and self.components is None)

    @property
    def labels(self) -> tuple[Names, Names, Names]:
        """The names of the features, the samples and the components."""
        return self.features, self.samples, self.components

    @property
    def component_labels(self) -> "pd.Index[Any]":
        """The components' names, or else 1 to the rank."""
        return pd.RangeIndex(1, len(self.h) + 1) if self.components is None else self.components

    def parts(self) -> dict[str, Any]:
        """List what defines the model. Saved files rely on the names, checkpoints on the order."""
        return {
            "W": self.w,
            "H": self.h,
            **dict(zip(AXES, self.labels, strict=True)),
            "slots": {name: getattr(self, name) for name in self.slots},
            "bterms": self.bterms,
            "cterms": self.cterms,
        }

    @property
    def ibterms(self) -> Integers:
        """The positions, from 0, of the fixed columns of W."""
        return self.bterms.positions.copy()

    @property
    def icterms(self) -> Integers:
        """The positions, from 0, of the fixed rows of H."""
        return self.cterms.positions.copy()

    def free(self, factor: str) -> Flags:
        """Mark the components of "W" or "H" that are not fixed terms."""
        if self.w.shape[1] != len(self.h):
            raise NMFValueError("w and h differ in rank. Assign W and H, which are checked.")
        free = np.ones(len(self.h), bool)
        free[(self.bterms if factor == "W" else self.cterms).positions] = False
        return free

    def check(self, role: str, signed: bool = False) -> None:
        """Refuse a model with a cell that is missing, infinite or, unless `signed`, negative."""
        Table(f"W of {role}", self.w, self.features, self.components).checked(signed)
        Table(f"H of {role}", self.h, self.components, self.samples).checked(signed)

    def in_place_of(self, given: "NMFstd", maker: str) -> Self:
        """Return what a user's function made of `given`, in its order and without labels.

        A model of another class or shape is refused.
        """
        if type(self) is not type(given) or self.shape != given.shape:
            raise NMFValueError(
                f"{maker} must return an {type(given).__name__} of the shape and rank "
                f"{given.shape}, not an {type(self).__name__} of {self.shape}."
            )
        if not self.is_labelled and self.withheld is given.withheld:
            return self
        model = self.following("the returned model", *given.withheld, as_in_r=True).unlabelled()
        model.withheld = given.withheld
        return model

    def with_factors(self, w: Floats, h: Floats) -> Self:
        """Return a model like this one that owns the given arrays."""
        model = copy.copy(self)
        model.w, model.h, model.misc = w, h, dict(self.misc)
        return model

    def copy(self) -> Self:
        return self.with_factors(self.w.copy(), self.h.copy())

    def unlabelled(self) -> Self:
        """Return a copy without labels, as a user's functions are given it."""
        model = self.copy()
        model.features = model.samples = model.components = None
        return model

    def as_product(self, **slots: Any) -> tuple[Floats, Floats]:
        """Return two matrices whose product is the fitted matrix."""
        if slots:
            raise NMFValueError(f"An {type(self).__name__} has no {', '.join(slots)}.")
        return self.w, self.h

    def assign(self, value: Any, factor: str) -> None:
        """Replace "W" or "H", or only its free components. Fixed terms stay as they are."""
        is_basis = factor == "W"
        old, names = (self.w, self.features) if is_basis else (self.h.T, self.samples)
        if is_number(value):
            value = np.full((self.w if is_basis else self.h).shape, value)
        table, free = as_table(value, factor), self.free(factor)
        side = int(not is_basis)  # the axis of the features in W, and of the samples in H
        if table.shape[side] == len(old):
            table = table.in_order(side, AXES[side], self.withheld[side], names, as_in_r=True)
        labels = self.component_labels if self.withheld[2] is None else self.withheld[2]
        if table.shape[1 - side] in (len(free), free.sum()):
            labels = labels if table.shape[1 - side] == len(free) else labels[free]
            table = table.in_order(1 - side, "components", labels, as_in_r=True)
        new = table.numbers() if is_basis else table.numbers().T
        items, components = (table.rows, table.columns)[:: 1 if is_basis else -1]
        if new.shape[1] not in (len(free), free.sum()):
            parts = "columns" if is_basis else "rows"
            raise NMFValueError(
                f"{factor} needs {len(free)} {parts}, the rank; it has {new.shape[1]}."
            )
        if len(new) != len(old):
            self._check_resize(factor)
            old, names = np.empty((len(new), len(free))), None
        values = old.copy()
        values[:, free] = new[:, free] if new.shape[1] == len(free) else new
        names = preferred(items, names)
        if is_basis:
            self.w, self.features = values, names
        else:
            self.h, self.samples = values.T, names
        if new.shape[1] == len(free) and component_names(components) is not None:
            self.components = components

    def _check_resize(self, factor: str) -> None:
        if not self.free(factor).all():
            raise NMFValueError(f"{factor} has fixed terms, so its shape cannot change.")

    def subset(self, features: Integers, samples: Integers, components: Integers) -> Self:
        model = self.with_factors(self.w[features][:, components], self.h[components][:, samples])
        model.features = pick(self.features, features)
        model.samples = pick(self.samples, samples)
        model.components = pick(self.components, components)
        model.bterms = self.bterms.subset(features, components)
        model.cterms = self.cterms.subset(samples, components)
        if (marks := self._outliers) is not None:
            marks = getattr(marks, "iloc", marks)[features]
            model.misc["outliers"] = getattr(marks, "iloc", marks)[:, samples]
        return model

    @property
    def T(self) -> Self:
        model = self.with_factors(self.h.T.copy(), self.w.T.copy())
        model.features, model.samples = self.samples, self.features
        model.bterms, model.cterms = self.cterms, self.bterms
        if self._outliers is not None:
            model.misc["outliers"] = self._outliers.T
        return model

    @property
    def _outliers(self) -> Any:
        """The cells that a robust fit set aside, which have to move with their items."""
        marks = self.misc.get("outliers")
        return marks if getattr(marks, "shape", None) == self.shape[:2] else None

    def __repr__(self) -> str:
        n, p, rank = self.shape
        lines = [f"<Object of class:{type(self).__name__}>"]
        lines += [f"features: {n}", f"basis/rank: {rank}", f"samples: {p}"]
        return "\n".join(lines + self.cterms.describe("coef") + self.bterms.describe("basis"))
