"""Non-negative least squares for many right-hand sides."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pynmfr.common.arguments import flag, number
from pynmfr.common.types import Floats
from pynmfr.data.labels import Matrix, labelled
from pynmfr.data.table import Table, as_columns
from pynmfr.errors import NMFValueError
from pynmfr.kernels.factor import Factor
from pynmfr.kernels.nnls import WEAK_PIVOT, exact
from pynmfr.kernels.program import Program
from pynmfr.rbase.combinatorial import solve_as_r
from pynmfr.rbase.random import current_stream

# If columns of x are dependent, many solutions fit equally well. A ridge, this times the largest
# entry of x'x on its diagonal, picks out the one of least norm.
_RIDGE = 1e-11
# Replaying R's random draws takes about r**4 operations for each column of y, if x has r columns.
_MOST_WORK_FOR_DRAWS = 1e11


@dataclass(frozen=True, repr=False, eq=False)
class NNLSFit:
    """The result of `fcnnls`: `x`, `fitted`, `residuals`, `deviance`, `passive`, `pseudo`.

    `coef` and `Pset` are the names that R's ``.fcnnls`` gives to `x` and `passive`.
    """

    design: Floats
    target: Table
    x: Matrix
    pseudo: bool

    @cached_property
    def fitted(self) -> Matrix:
        return self.target.relabel(self.design @ np.asarray(self.x))

    @cached_property
    def residuals(self) -> Matrix:
        return self.target.relabel(self.target.numbers() - np.asarray(self.fitted))

    @property
    def deviance(self) -> float:
        """The whole sum of squared residuals."""
        return float(np.square(np.asarray(self.residuals)).sum())

    @property
    def passive(self) -> Any:
        """Where the solution is positive."""
        return self.x > 0

    @property
    def coef(self) -> Matrix:
        return self.x

    Pset = passive

    def __repr__(self) -> str:
        rows, columns = self.x.shape
        return (
            f"<object of class 'fcnnls': Fast Combinatorial Nonnegative Least Squares>\n"
            f"Dimensions: {rows} x {columns}\nResidual sum of squares: {self.deviance:.7g}\n"
            f"Active constraints: {np.count_nonzero(self.x == 0)} / {rows * columns}"
        )


def _solve(gram: Floats, products: Floats) -> Floats:
    K = Factor(len(gram), products.shape[1], long=True)
    K.items[:], K.product()[:, : K.length] = 1, products
    Program(K.each_block(exact(K.values, K.product(), gram))).run()
    return K.items


def _shorten(A: Floats, K: Floats, ridged: Floats) -> None:
    """Replace each solution by the least-norm one of equal fit, with the zeros of `ridged`."""
    differing = np.flatnonzero((K > 0).sum(axis=0) < (ridged > 0).sum(axis=0))
    for j in differing:
        used, fitted = ridged[:, j] > 0, A @ K[:, j]
        shortest = np.zeros(len(K))
        shortest[used] = np.maximum(np.linalg.lstsq(A[:, used], fitted)[0], 0)
        if np.abs(A @ shortest - fitted).max() <= 1e-12 * np.abs(fitted).max():
            K[:, j] = shortest


def fcnnls(x: Any, y: Any, verbose: bool = False, pseudo: bool = True, eps: float = 0) -> NNLSFit:
    """Find the ``K >= 0`` that brings ``x @ K`` closest to `y`.

    This is non-negative least squares, solved exactly for each column of `y`. With known profiles
    in `x` and mixtures in `y`, K is the amount of each profile in each mixture.

    Parameters
    ----------
    x, y : matrix or vector
        With the same rows, though a labelled `x` may have more. Either may have negative cells.
    verbose : bool, default False
        Print the result.
    pseudo : bool, default True
        Where columns of `x` depend on each other, return the shortest of the best solutions, so
        that equal columns get equal shares. If False, that is an error.
    eps : float, default 0
        R's bound, below which a coefficient counts as negative. Only 0 is taken.

    Returns
    -------
    NNLSFit
        K is its attribute `x`, and `passive` marks where that is positive. `coef`, `fitted`,
        `residuals` and `deviance` read it too.

    See Also
    --------
    project : The same for new samples, under a fit's own model and loss.

    Notes
    -----
    R's solver draws random numbers to break ties. After `set_seed`, the generator moves on as R's
    does, which takes a few times as long as the solution itself.

    Examples
    --------
    >>> fcnnls([[1, 0], [0, 1]], [3, -2]).x.tolist()
    [[3.0], [0.0]]
    """
    if number(eps, "eps"):
        raise NMFValueError(
            "The solver is exact, so eps must be 0. Leave it out, and to drop small coefficients "
            "use np.where(result.x < eps, 0, result.x)."
        )
    design, target = as_columns(x, "x"), as_columns(y, "y")
    design = design.in_order(0, "rows of y", target.rows, extra=True, as_in_r=True)
    if design.shape[0] != target.shape[0] or 0 in design.shape:
        raise NMFValueError(
            f"x and y need the same rows, and x a column: x is {design.shape}, y {target.shape}."
        )
    A, B = design.checked(signed=True).copy(), target.checked(signed=True).copy()
    # On columns of about unit size, the products can neither overflow nor vanish.
    _, exponents = np.frexp(np.abs(A.T, order="C").max(axis=1))
    sizes = np.ldexp(1.0, exponents.clip(max=np.finfo(float).maxexp - 1))
    scaled = A / sizes
    gram, products, rank = scaled.T @ scaled, scaled.T @ B, len(sizes)
    dependent = np.linalg.matrix_rank(gram, rtol=WEAK_PIVOT, hermitian=True) < rank
    if not flag(pseudo, "pseudo") and dependent:
        raise NMFValueError("The columns of x depend on each other. Use pseudo=True.")
    K = _solve(gram, products) / sizes[:, None]
    # The least norm and R's pivots depend on the columns' relative sizes, so restore those.
    relative = sizes[:, None] / sizes.max()
    gram, products = relative * gram * relative.T, relative * products
    if dependent:
        gram += _RIDGE * gram.max() * np.eye(rank)
        _shorten(A, K, _solve(gram, products))
    if not current_stream().unseeded and B.shape[1] * rank**4 <= _MOST_WORK_FOR_DRAWS:
        solve_as_r(current_stream(), gram, products.T)
    solution = labelled(K, design.columns, target.columns)
    result = NNLSFit(A, Table("y", B, target.rows, target.columns), solution, pseudo)
    if verbose:
        print(result)
    return result
