"""Whether two results hold the same model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pynmfr.analysis.summaries import which_best
from pynmfr.analysis.survey import NMFRank
from pynmfr.common.arguments import on_best_fit
from pynmfr.data.labels import Names
from pynmfr.errors import NMFTypeError, NMFValueError
from pynmfr.models.accessors import fit
from pynmfr.models.standard import NMF
from pynmfr.models.term_accessors import iterms
from pynmfr.results.accessors import Fit

# The default of R's all.equal.
_TOLERANCE = 1.5e-8


def _close(a: Any, b: Any, tolerance: float) -> bool:
    """Compare the mean difference with the mean size, over the entries that differ."""
    if a is None or b is None:
        return a is b
    if np.array_equal(a, b):
        return True
    a, b = np.atleast_1d(a), np.atleast_1d(b)
    if a.shape != b.shape or (np.isnan(a) != np.isnan(b)).any():
        return False
    differ = (a != b) & ~np.isnan(a)
    return bool(np.abs(a - b)[differ].sum() <= tolerance * np.abs(a[differ]).sum())


def _same_names(a: Names, b: Names) -> bool:
    return a is b if a is None or b is None else a.equals(b)


def _same(x: NMF, y: NMF, tolerance: float) -> bool:
    first, second = fit(x), fit(y)
    try:
        second = second.following("y", *first.labels)
    except NMFValueError:  # the labels differ in more than their order
        return False
    numbers = "w", "h", *first.slots
    return (
        type(first) is type(second)
        and all(map(_same_names, first.labels, second.labels))
        and np.array_equal(iterms(first), iterms(second))
        and all(_close(getattr(first, k), getattr(second, k), tolerance) for k in numbers)
    )


def _runs(x: Any) -> Any:
    """Return the models or fits that `x` holds, as a sequence."""
    x = x.fit if isinstance(x, NMFRank) else x
    if isinstance(x, Mapping):
        return list(x.values())
    return x if isinstance(x, Sequence) else [x]


def _has_best(runs: Any) -> bool:
    """Tell whether they stand for one model. Of several bare models, none is the best."""
    return len(runs) == 1 or all(isinstance(run, Fit) for run in runs)


def _best(runs: Any) -> Any:
    return runs[which_best(runs) if len(runs) > 1 else 0]


def _pairs(x: Any, y: Any, each_run: bool) -> list[tuple[Any, Any]]:
    """List the pairs of models or fits to compare."""
    ours, theirs = _runs(x), _runs(y)
    if y is None:
        if ours and ours[0] is x:
            raise NMFTypeError("Give y to compare x with, or a list of fits as x.")
        return [(ours[0], other) for other in ours]
    if not each_run and _has_best(ours) and _has_best(theirs):
        return [(_best(ours), _best(theirs))]
    if len(ours) != len(theirs):
        raise NMFValueError(f"Cannot compare {len(ours)} runs with {len(theirs)}.")
    return list(zip(ours, theirs, strict=True))


@on_best_fit
def nmf_equal(
    x: Any,
    y: Any = None,
    identical: bool = True,
    all: bool = False,
    vector: bool = False,
    tolerance: float | None = None,
    *,
    check_attributes: bool | None = None,
) -> Any:
    """Tell whether two models or fits have the same factors, parameters and labels.

    Labelled items are compared by label, so their order does not count.

    Parameters
    ----------
    x, y : model or fit
        Or surveys, or lists of fits. With `x` a list and no `y`, each element is compared with the
        first.
    identical : bool, default True
        If False, allow a mean relative difference of 1.5e-8, as between two computers.
    all : bool, default False
        Compare two lists of runs pair by pair, and not only their best.
    vector : bool, default False
        With `all`, return the answer for each pair.
    tolerance : float, optional
        Another mean relative difference to allow.
    check_attributes : bool, optional
        If False, labels do not count, and items pair by position. As in R, giving it at all
        implies ``identical=False``.

    Returns
    -------
    bool or list of bool
        A list with `vector`.

    See Also
    --------
    basiscor : Compares bases whose components differ in order or scale.
    parity.check : Compares a fit with R's.

    Examples
    --------
    >>> V = [[1, 2], [3, 5]]
    >>> nmf_equal(nmf(V, 1, seed=1), nmf(V, 1, seed=1)), nmf_equal(nmf(V, 1), nmf(V, 1))
    (True, False)
    """
    identical = identical and check_attributes is None
    allowed = tolerance if tolerance is not None else 0 if identical else _TOLERANCE
    pairs = _pairs(x, y, all or isinstance(x, NMFRank) or isinstance(y, NMFRank))
    if check_attributes is False:
        pairs = [(fit(first).unlabelled(), fit(second).unlabelled()) for first, second in pairs]
    answers = [_same(first, second, allowed) for first, second in pairs]
    return answers if vector else False not in answers
