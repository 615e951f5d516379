"""R's `c`: joining runs, or adding to a model."""

from typing import Any

import numpy as np
import pandas as pd

from pynmfr.common.arguments import whole_number
from pynmfr.data.labels import Names, labelled, preferred, real_labels
from pynmfr.data.table import Table, as_table
from pynmfr.errors import NMFTypeError, NMFValueError, warn
from pynmfr.models.accessors import fit
from pynmfr.models.standard import NMF, NMFstd
from pynmfr.results.collections import NMFList
from pynmfr.results.fits import NMFfit, NMFfitXn, Timing

_SEVERAL = NMFfitXn, NMFList, list, tuple


def c(x: Any, *others: Any, margin: int | None = None, recursive: bool = False) -> Any:
    """Join runs that were all kept, or add components, features or samples to a model.

    Parameters
    ----------
    x : NMFfitXn, NMFList, model or fit
        What the others are added to. It is not changed.
    *others
        After kept runs or an `NMFList`, more fits. After a model or any other fit, models whose
        components are added, or matrices.
    margin : {1, 2, 3, 4}, optional
        What a matrix adds: rows of W, columns of H, columns of W, or rows of H. By default it is 3
        if the matrix has the model's rows, and else 4. What is not known is NaN.
    recursive : bool, default False
        Unused, as in R.

    Returns
    -------
    NMFfitXn, list, or the type of x
        Runs of one method and shape make an `NMFfitXn`, with the consensus of them all. Other
        fits make a list.

    See Also
    --------
    compare : A table of several fits.

    Examples
    --------
    >>> first, second = (nmf([[1, 2], [3, 5]], 1, nrun=2, seed=s, options="k") for s in (1, 2))
    >>> nrun(c(first, second)), c(rnmf(2, 5, 4), rnmf(1, 5, 4)).shape
    (4, (5, 4, 3))
    """
    if margin is not None and (isinstance(x, _SEVERAL) or any(isinstance(y, NMF) for y in others)):
        raise NMFTypeError("margin= goes with a model and a matrix.")
    if isinstance(x, _SEVERAL):
        return _joined_runs([x, *others])
    model = fit(result := x.copy() if isinstance(x, NMF) else x)
    for other in others:
        if isinstance(other, NMFfitXn):
            raise NMFTypeError("Kept runs cannot be added to one model. Put them first.")
        if isinstance(other, NMF):
            _add_components(model, other.fit)
        else:
            _add_matrix(model, as_table(other, "The matrix"), margin)
    return result


def _joined_runs(parts: list[Any]) -> Any:
    runs: list[Any] = [
        run for part in parts for run in (part if isinstance(part, _SEVERAL) else [part])
    ]
    if not isinstance(parts[0], NMFfitXn) or not all(
        type(run) is NMFfit and (run.method, run.shape) == (runs[0].method, runs[0].shape)
        for run in runs
    ):
        return runs
    ordered = [
        run.following("the runs", *runs[0].fit.labels[:2], as_in_r=True).copy() for run in runs
    ]
    return NMFfitXn(ordered, Timing.total(run.runtime for run in runs))


def _joined_names(first: Names, second: Names, counts: tuple[int, int], start: int) -> Names:
    """Label the items of two parts. Where only one has labels, the other's are numbered."""
    if first is None and second is None:
        return None
    numbers = pd.RangeIndex(start, start + sum(counts))
    first = numbers[: counts[0]] if first is None else first
    return first.append(numbers[counts[0] :] if second is None else second)


def _add_components(model: NMFstd, more: NMFstd) -> None:
    more = more.following("what is added", model.features, model.samples, as_in_r=True)
    if more.shape[:2] != model.shape[:2]:
        raise NMFValueError(f"The shapes do not match: {model.shape[:2]} and {more.shape[:2]}.")
    counts = model.shape[2], more.shape[2]
    names = _joined_names(model.components, more.components, counts, 1)
    model.w, model.h = np.hstack([model.w, more.w]), np.vstack([model.h, more.h])
    model.features = preferred(model.features, more.features)
    model.samples, model.components = preferred(model.samples, more.samples), names


def _add_matrix(model: NMFstd, table: Table, margin: int | None) -> None:
    n, p, _ = model.shape
    if margin is None and table.shape == (n, p):
        warn("The matrix is added as columns of W. For rows of H, use margin=4.")
    margin = (3 if table.shape[0] == n else 4) if margin is None else margin
    if whole_number(margin, "margin", 1, 4) == 3:
        _add_components(model, NMFstd(table, np.full((table.shape[1], p), np.nan)))
    elif margin == 4:
        _add_components(model, NMFstd(np.full((n, table.shape[0]), np.nan), table))
    elif margin == 1:
        model.W = _stacked(model, model.w, model.features, table)
    else:
        transposed = Table(table.name, table.numbers().T, table.columns, table.rows)
        model.H = _stacked(model, model.h.T, model.samples, transposed).T


def _stacked(model: NMFstd, values: Any, items: Names, more: Table) -> Any:
    """Put `more` under a factor that is laid out as items by components."""
    more = more.in_order(1, "components", model.component_labels, as_in_r=True)
    if more.shape[1] != model.shape[2]:
        raise NMFValueError(f"The matrix has {more.shape[1]} components, for {model.shape[2]}.")
    counts = len(values), more.shape[0]
    names = _joined_names(real_labels(items), real_labels(more.rows), counts, 0)
    components = None if names is None else model.components
    return labelled(np.vstack([values, more.numbers()]), names, components)
