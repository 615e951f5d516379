"""All the measures of a fit in one row, and of several fits in a table."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.analysis.clusters import entropy, profiles, purity
from pynmfr.analysis.consensus import Consensus
from pynmfr.analysis.descriptions import SilhouetteSummary, vector_summary
from pynmfr.analysis.deviance import deviance
from pynmfr.analysis.measures import as_target, explained, rss, sparseness
from pynmfr.analysis.silhouette import consensus_widths, profile_widths
from pynmfr.analysis.survey import NMFRank
from pynmfr.common.arguments import also_object, match_name, refuse_unknown
from pynmfr.data.table import is_anndata
from pynmfr.errors import NMFValueError, warn
from pynmfr.models.accessors import fit
from pynmfr.models.standard import NMF
from pynmfr.rbase.names import unique_names
from pynmfr.results.accessors import Fit, minfit, nrun
from pynmfr.results.collections import NMFList
from pynmfr.results.fits import NMFfitX, NMFfitXn
from pynmfr.results.state_text import rng_digest

_EMPTY = 1e-12  # loadings below this share of the largest are an algorithm's floor
_HIGHER_IS_BETTER = ("sparseness", "purity", "evar", "silhouette", "cophenetic", "dispersion")
_OF_CONSENSUS = ("cophenetic", "dispersion", "silhouette.consensus")
# The names of some measures, and the function that computes them together.
Group = tuple[tuple[str, ...], Callable[[], Iterable[float]]]


def _mean_width(x: NMF, what: str) -> float:
    """Average the widths, without those of empty rows and columns, which have no cluster."""
    items = profiles(x, what)
    widths = profile_widths(items).width
    if np.isnan(widths).any():
        sizes = np.abs(items.values).max(axis=0)
        widths = widths[~np.isnan(widths) | (sizes >= _EMPTY * sizes.max())]
    return float(widths.mean())


def _of_errors(x: NMF, target: Any) -> tuple[float, float]:
    V = as_target(target, "target", x)
    error = rss(fit(x), V)
    return error, explained(error, V)


def _of_runs(x: Fit) -> tuple[float, ...]:
    best = minfit(x)
    total = x.runtime_all if isinstance(x, NMFfitX) else x.runtime
    return best.residuals, best.niter, best.runtime.cpu, total.cpu, nrun(x)


def _of_consensus(x: NMFfitX) -> tuple[float, float, float]:
    found = Consensus(x)
    return found.cophcor(), found.dispersion(), float(consensus_widths(found).width.mean())


def _groups(x: NMF, classes: Any, target: Any) -> Iterator[Group]:
    """List the measures of `x` in R's order, grouped by what computes them."""
    model = fit(x)
    yield ("rank",), lambda: (model.shape[2],)
    yield ("sparseness.basis", "sparseness.coef"), lambda: map(sparseness, (model.w, model.h))
    if classes is not None:
        yield ("purity", "entropy"), lambda: (purity(model, classes), entropy(model, classes))
    if target is not None:
        yield ("rss", "evar"), lambda: _of_errors(x, target)
    yield ("silhouette.coef",), lambda: (_mean_width(model, "samples"),)
    yield ("silhouette.basis",), lambda: (_mean_width(model, "features"),)
    if isinstance(x, Fit):
        yield ("residuals", "niter", "cpu", "cpu.all", "nrun"), lambda: _of_runs(x)
    if isinstance(x, NMFfitX):
        yield _OF_CONSENSUS, lambda: _of_consensus(x)


def _measures(x: NMF, classes: Any, target: Any, tolerant: bool = False) -> dict[str, float]:
    """Measure `x`. What fails is NaN if `tolerant`, as is a consensus that memory cannot hold."""
    row: dict[str, float] = {}
    for names, compute in _groups(x, classes, target):
        try:
            row |= zip(names, compute(), strict=True)
        except Exception as error:
            too_large = names == _OF_CONSENSUS and isinstance(error, NMFValueError | MemoryError)
            if not (tolerant or too_large):
                raise
            cause = f"{type(error).__name__}: {error}"
            warn(f"At rank {x.shape[2]}, these measures are left out: {', '.join(names)}. {cause}")
            row |= dict.fromkeys(names, np.nan)
    return row


def available_measures(x: Fit, target: Any) -> dict[str, float]:
    """Return the `summary` of a new fit, with NaN for what fails, so that the fit is not lost."""
    return {name: float(value) for name, value in _measures(x, None, target, True).items()}


@also_object
def summary(x: Any, class_: Any = None, target: Any = None, **arguments: Any) -> Any:
    """Compute the quality measures of a model or a fit, under R's names.

    Every model has its "rank", and the `sparseness` and mean `silhouette` width of its basis and of
    its coefficients. A fit adds its `deviance` as "residuals", with "niter", "cpu", "cpu.all" and
    "nrun". Several runs add "cophenetic", "dispersion" and "silhouette.consensus".

    Parameters
    ----------
    x : model, fit, NMFList or rank survey
        Or a `silhouette`, for its mean widths, or a vector, for its quartiles or its counts.
    class_ : vector, optional
        Known classes of the samples, for "purity" and "entropy". After several fits, a name in
        this place is `sort_by`, and what follows it `select`, as in R.
    target : matrix, optional
        The fitted matrix, for "rss" and "evar".
    **arguments
        `sort_by` and `select`, as for `compare`, where `x` holds several fits.

    Returns
    -------
    Series or DataFrame
        The measures by name; for several fits, a row for each. A silhouette gives an object with
        `avg_width`, `clus_avg_widths`, `clus_sizes` and `si_summary`.

    See Also
    --------
    compare : The same for several fits, sorted.
    purity, entropy, rss, evar, cophcor, dispersion : The measures one at a time.

    Examples
    --------
    >>> golub = esGolub()[:200, :]
    >>> measures = summary(nmf(golub, 3, seed=1), golub.pData["ALL.AML"], golub)
    >>> list(measures.index[:7])
    ['rank', 'sparseness.basis', 'sparseness.coef', 'purity', 'entropy', 'rss', 'evar']
    """
    is_several = isinstance(x, NMFRank | NMFList | list | tuple | dict)
    refuse_unknown(arguments, ("sort_by", "select") if is_several else (), "argument")
    if is_several and isinstance(class_, str):
        class_, target, arguments = None, None, {"sort_by": class_, "select": target} | arguments
    if class_ is None and target is None:
        if isinstance(x, pd.DataFrame) and "sil_width" in x:
            return SilhouetteSummary.of(x)
        if isinstance(x, pd.Series | np.ndarray) and x.ndim == 1:
            return vector_summary(pd.Series(x))
    if isinstance(x, NMFRank) and target is None:
        return _arranged(_survey_table(x, class_), **arguments)
    if is_several:
        fits = x.fit if isinstance(x, NMFRank) else x
        return compare(fits, class_=class_, target=target, **arguments)
    row = _measures(x, class_, target)
    return pd.Series(np.array([*row.values()], float), list(row))


def named_fits(given: tuple[Any, ...]) -> dict[Any, Fit]:
    """Accept fits, or one list or dict of them."""
    if len(given) == 1 and isinstance(given[0], NMFList | Mapping):
        return dict(given[0].fits if isinstance(given[0], NMFList) else given[0])
    fits = [
        run
        for x in given
        for run in (x if isinstance(x, NMFfitXn | NMFList | list | tuple) else [x])
    ]
    return dict(zip(unique_names([minfit(x).method for x in fits]), fits, strict=True))


def _provenance(fits: Mapping[Any, Fit]) -> pd.DataFrame:
    """Say how each fit was made. Best runs that began from one state share an "rng" code."""
    runs = [minfit(x) for x in fits.values()]
    _, codes = np.unique([rng_digest(run.rng) for run in runs], return_inverse=True)
    columns = {
        "method": [run.method for run in runs],
        "seed": [run.seed for run in runs],
        "rng": codes + 1,
        "metric": [run.distance if isinstance(run.distance, str) else "<function>" for run in runs],
    }
    return pd.DataFrame(columns, list(fits))


def _arranged(table: pd.DataFrame, sort_by: str | None = None, select: Any = None) -> pd.DataFrame:
    if sort_by is not None:
        column = match_name(sort_by, table.columns, "column")
        table = table.sort_values(
            column, ascending=not column.startswith(_HIGHER_IS_BETTER), kind="stable"
        )
    if select is None:
        return table
    return table[
        [match_name(name, table.columns, "column") for name in np.atleast_1d(select).tolist()]
    ]


def _survey_table(survey: NMFRank, classes: Any) -> pd.DataFrame:
    """Reuse the survey's measures, which had the target at hand."""
    table = _provenance(survey.fit)
    if classes is not None:
        for measure in purity, entropy:
            table[measure.__name__] = [measure(x.fit, classes) for x in survey.fit.values()]
    return table.join(survey.measures.set_axis(survey.ranks), how="right")


@also_object
def compare(
    *fits: Any,
    class_: Any = None,
    target: Any = None,
    sort_by: str | None = None,
    select: Any = None,
) -> pd.DataFrame:
    """Tabulate the `summary` of several fits, after how each was made.

    Parameters
    ----------
    *fits
        Fits, or one list, dict or `NMFList` of them. Runs that were all kept get a row each.
    class_ : vector, optional
        Known classes of the samples, for "purity" and "entropy".
    target : matrix, optional
        The fitted matrix, for "rss" and "evar". Give it to compare methods, whose "residuals" are
        of different objectives.
    sort_by : str, optional
        A column, or a prefix of one; the best fit comes first.
    select : str or list of str, optional
        The columns to keep; by default all.

    Returns
    -------
    DataFrame
        A row for each fit: its "method", "seed" and "metric", an "rng" code that is shared by fits
        that began from one state of the generator, and its measures.

    See Also
    --------
    summary : Explains the measures.
    which_best : The position of the best fit.

    Examples
    --------
    >>> fits = nmf([[1, 2], [3, 5]], 1, ["brunet", "lee"], seed=1)
    >>> compare(fits, select=["metric", "niter"])
               metric  niter
    brunet         KL    420
    lee     euclidean    420
    """
    named = named_fits(fits)
    if target is not None and named and not is_anndata(target):  # there each fit has its own layer
        target = as_target(target, "target", next(iter(named.values())))
    measures = pd.DataFrame([_measures(x, class_, target) for x in named.values()], list(named))
    return _arranged(_provenance(named).join(measures), sort_by, select)


@also_object
def which_best(
    x: Iterable[Fit], FUN: Callable[..., float] | None = None, *extra: Any, **named: Any
) -> int:
    """Return the position of the fit with the lowest `deviance`, or the lowest `FUN`.

    Parameters
    ----------
    x : list or dict of fits
        Or runs that were all kept. Of runs that tie to rounding, the first is the best.
    FUN : callable, optional
        Gives a number for a fit. Use one, such as `rss`, if the fits have different objectives.
    *extra, **named
        Further arguments for `FUN`.

    Returns
    -------
    int
        The position, from 0.

    See Also
    --------
    minfit : The best run itself.
    compare : All the measures of each fit.

    Examples
    --------
    >>> runs = nmf(esGolub()[:200, :], 3, nrun=3, seed=1, options="k")
    >>> runs[which_best(runs)] is minfit(runs)
    True
    """
    if isinstance(x, NMFfitXn) and x.tied and not (FUN or extra or named):
        return x.tied[0]
    fits = x.values() if isinstance(x, Mapping) else x
    measures = np.array([(FUN or deviance)(run, *extra, **named) for run in fits], float)
    if np.isnan(measures).all():
        raise NMFValueError("x has no best fit: it is empty, or the measure of each fit is NaN.")
    return int(np.nanargmin(measures))
