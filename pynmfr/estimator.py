"""`nmf` as a scikit-learn transformer, with samples in rows."""

from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from pynmfr.analysis.measures import as_target, rss
from pynmfr.api.fitting import nmf
from pynmfr.api.projection import project
from pynmfr.common.extras import needs_extra
from pynmfr.common.types import Floats
from pynmfr.data.labels import in_order
from pynmfr.data.table import Table, as_table
from pynmfr.engine.request import require_paired_weight
from pynmfr.models.standard import NMFstd
from pynmfr.results.accessors import niter
from pynmfr.solvers.registry import as_strategy
from pynmfr.solvers.solver import SPARSE

with needs_extra():
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.utils import check_array, check_random_state
    from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

__all__ = ["NMFEstimator"]


def _about_samples(weight: Any, graph: Any) -> dict[str, Any]:
    """Return those of the two that are given, as `nmf` takes them: with samples in columns."""
    if np.ndim(weight) == 2:
        weight = weight.T if hasattr(weight, "T") else np.transpose(weight)
    given = {"weight": weight, "graph": graph}
    return {name: value for name, value in given.items() if value is not None}


class NMFEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Non-negative matrix factorisation by any algorithm that `nmf` knows.

    `transform` projects samples on the fitted components, and `fit_transform` does the same
    to the training samples, so that the two always agree.

    Parameters
    ----------
    n_components : int, default 2
        The rank. `nmfCrossValidate` helps to choose it.
    method : str or NMFStrategy, default "hals"
        As for `nmf`. The default is least squares; use "poisson" or "negbin" for counts.
    init : str, default "random"
        The seeding method, from `nmfSeed`. "nndsvd" starts from the singular vectors.
    nrun : int, default 1
        The number of runs, of which the best is kept. More guard against a poor local optimum.
    max_iter : int, optional
        By default the algorithm's own limit.
    na_rm : bool, default False
        Leave NaN cells out of the loss.
    arguments : dict, optional
        Further arguments for `nmf`, such as ``{"l1": 0.1}``, ``{"sum_to_one": True}`` or
        ``{"volume": True}``. Those that describe samples, `weight` and `graph`, go to `fit`.
    random_state : int or RandomState, optional
        An integer below 2**31 is the seed that `nmf` would take. As elsewhere in scikit-learn,
        None draws from NumPy's global generator.

    Attributes
    ----------
    components_ : ndarray
        Components by features: the transposed basis.
    fit_ : NMFfit
        The whole result, features by samples, with the labels of a DataFrame.
    n_iter_ : int
        The iterations of the best run.
    reconstruction_err_ : float
        The square root of the sum of squared residuals on the training data.

    See Also
    --------
    pynmfr.nmf : The same fit, with samples in columns.
    pynmfr.project : What `transform` calls.

    Examples
    --------
    >>> NMFEstimator(1, random_state=1).fit_transform([[1, 2], [2, 4], [3, 6]]).shape
    (3, 1)
    """

    def __init__(
        self,
        n_components: int = 2,
        method: Any = "hals",
        *,
        init: str = "random",
        nrun: int = 1,
        max_iter: int | None = None,
        na_rm: bool = False,
        arguments: dict[str, Any] | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.init = init
        self.nrun = nrun
        self.max_iter = max_iter
        self.na_rm = na_rm
        self.arguments = arguments
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags, strategy = super().__sklearn_tags__(), as_strategy(self.method)
        tags.input_tags.positive_only = not strategy.mixed
        tags.input_tags.sparse = SPARSE in strategy.supports
        tags.input_tags.allow_nan = self.na_rm
        return tags

    def _target(self, X: Any, weight: Any, reset: bool) -> Table:
        labels = (X.columns, X.index) if isinstance(X, pd.DataFrame) else ()
        finite = "allow-nan" if self.na_rm else True
        X = validate_data(
            self, X, reset=reset, accept_sparse=("csr", "csc"), ensure_all_finite=finite
        )
        if not as_strategy(self.method).takes_negative_cells({"weight": weight}):
            check_non_negative(X, type(self).__name__)
        return Table("X", as_table(X.T, "X").cells, *labels)

    def fit(self, X: Any, y: Any = None, *, weight: Any = None, graph: Any = None) -> Self:
        """Learn the components.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            Samples by features.
        y : None
            Ignored. It is there for pipelines.
        weight : array, sparse matrix or DataFrame, optional
            A weight for each cell, samples by features; or for each feature, or each sample.
        graph : array, sparse matrix or DataFrame, optional
            A symmetric matrix of weights between these samples. Neighbours get like coefficients.

        Returns
        -------
        NMFEstimator
            The estimator itself.
        """
        arguments = (self.arguments or {}) | _about_samples(weight, graph)
        V, seed = self._target(X, arguments.get("weight"), reset=True), self.random_state
        if not (isinstance(seed, Integral) and abs(int(seed)) < 2**31):  # the seeds that R takes
            seed = check_random_state(seed).randint(2**31 - 1)
        require_paired_weight(self.method, arguments, V)
        given = {"maxIter": self.max_iter, "na_rm": self.na_rm, "nrun": self.nrun, "rng": seed}
        self.fit_ = nmf(V, self.n_components, self.method, self.init, **given | arguments)
        self.components_ = self.fit_.fit.w.T
        self.n_iter_ = niter(self.fit_)
        self.reconstruction_err_ = float(np.sqrt(rss(self.fit_, V)))
        self._n_features_out = len(self.components_)
        return self

    def fit_transform(
        self, X: Any, y: Any = None, *, weight: Any = None, graph: Any = None
    ) -> Floats:
        """Learn the components, and find the coefficients of the same samples.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            Samples by features.
        y : None
            Ignored. It is there for pipelines.
        weight, graph : matrix, optional
            As for `fit`.

        Returns
        -------
        ndarray
            Samples by components.
        """
        self.fit(X, weight=weight, graph=graph)
        own = self.arguments or {}  # any matrices there describe these samples too
        given = {name: own[name] for name in ("weight", "graph") if np.ndim(own.get(name, 1)) == 2}
        given |= _about_samples(weight, graph)
        return self._coefficients(self._target(X, given.get("weight"), reset=False), **given).T

    def _coefficients(self, V: Any, **arguments: Any) -> Floats:
        return np.asarray(project(self.fit_, V, na_rm=self.na_rm, **arguments))

    def _model(self, H: Floats) -> NMFstd:
        model: NMFstd = self.fit_.fit.copy()
        model.H, model.samples = H, None
        return model

    def transform(self, X: Any, *, weight: Any = None, graph: Any = None) -> Floats:
        """Find the coefficients of samples, with the components held as they were fitted.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            Samples by features, which are those of `fit`.
        weight, graph : matrix, optional
            As for `fit`, but of these samples. Without a graph, each is transformed alone.

        Returns
        -------
        ndarray
            Samples by components.
        """
        check_is_fitted(self)
        V = self._target(X, self._any_weight(weight), reset=False)
        return self._coefficients(V, **_about_samples(weight, graph)).T

    def _any_weight(self, weight: Any) -> Any:
        """Without weights of their own, new samples have those of the fit's features, if any."""
        return self.fit_.parameters.get("weight") if weight is None else weight

    def inverse_transform(self, X: Any) -> Floats:
        """Return the data that coefficients stand for.

        Parameters
        ----------
        X : array or DataFrame
            Samples by components, as from `transform`.

        Returns
        -------
        ndarray
            Samples by features.
        """
        check_is_fitted(self)
        if isinstance(X, pd.DataFrame):
            X = in_order(X.T, "X", "components", pd.Index(self.get_feature_names_out())).T
        return np.asarray(self._model(check_array(X).T).fitted()).T

    def score(self, X: Any, y: Any = None, *, weight: Any = None, graph: Any = None) -> float:
        """Return minus the mean squared error of `X` once projected, so that higher is better.

        Missing cells are left out. More components always score higher; `nmfCrossValidate`
        chooses a rank.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            Samples by features, which are those of `fit`.
        y : None
            Ignored. It is there for pipelines.
        weight, graph : matrix, optional
            For the projection, as in `transform`. The mean is not weighted.

        Returns
        -------
        float
            At most 0.
        """
        check_is_fitted(self)
        V = self._target(X, self._any_weight(weight), reset=False)
        H = self._coefficients(V, **_about_samples(weight, graph))
        target = as_target(V, "X", self.fit_, self.na_rm)
        return -rss(self._model(H), target) / target.known
