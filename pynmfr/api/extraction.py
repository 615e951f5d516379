"""From a matrix to its stable components and their number, in one call."""

import math
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.analysis.catalogues import paired_catalogue
from pynmfr.common.arguments import as_fit, whole_number
from pynmfr.data.labels import already_paired, component_names
from pynmfr.engine.options import is_verbose
from pynmfr.engine.request import MAX_RUNS, ranks_to_try, warn_of_empty_or_tiny_items
from pynmfr.engine.start import read_model
from pynmfr.errors import NMFValueError
from pynmfr.ranks.extraction import Extraction, extract
from pynmfr.ranks.held_out import ENOUGH_HELD_OUT, HOLDOUT, MOST_REPEATS, REPEATS
from pynmfr.ranks.trials import read_target, trials_of
from pynmfr.target.target import Target
from pynmfr.terminal import Progress

_STAGES = 0.25, 0.7, 0.05  # the shares of the progress bar: held-out errors, runs and consensus


def _known_terms(known: Any, target: Target) -> pd.DataFrame:
    """Return the known components in the order of the target's features, each summing to 1."""
    table = paired_catalogue(as_fit(known), target.table, name="known")
    values, names = table.cells, component_names(table.columns)
    if not values.any(axis=0).all():
        raise NMFValueError("known must have a column for each component, and none all zero.")
    numbered = [f"known{number}" for number in range(1, values.shape[1] + 1)]
    sums = values.sum(axis=0)
    sums[np.isclose(sums, 1, rtol=1e-12, atol=0)] = 1  # shares come back to the last digit
    terms = pd.DataFrame(values / sums, columns=numbered if names is None else names)
    return already_paired(terms, target.features)


def _beside(known: pd.DataFrame, model: Any) -> dict[str, Any]:
    """Add known components to the fixed terms that a `model`, or a formula, already has."""
    cls, slots = read_model(model)
    if (terms := slots.get("bterms")) is not None and len(terms):
        known = pd.concat([known, pd.DataFrame(terms).set_axis(known.index)], axis=1)
    return slots | {"bterms": known} | ({"model": cls} if cls else {})


def nmfExtract(
    x: Any,
    ranks: Any,
    method: Any = None,
    *,
    nrun: int = 20,
    seed: Any = None,
    known: Any = None,
    repeats: int | None = None,
    data: Any = None,
    rng: Any = None,
    na_rm: bool = False,
    absent: str = "zero",
    layer: str | None = None,
    mask_var: Any = None,
    **arguments: Any,
) -> Extraction:
    """Find the components that many runs agree on, and recommend how many there are.

    Each rank is fitted `nrun` times, each time to four fifths of the samples, or to fewer of a
    large matrix. The runs' components are matched, outlying ones are dropped, and the median of the
    rest is refined on all samples to give W. H is then fitted to `x`: if that holds counts, by
    Poisson's likelihood, so that each sample's coefficients add up to its counts. The best fit has
    the most components that are stable at one rank, up to the number that predicts held-out cells
    best. A warning says if that is in doubt.

    While the components are sought, copies of a sample are left out, and a sample whose total is
    over ten times the upper quartile is scaled down to that quartile. Runs of "poisson" and
    "negbin" search for rare components, and take it that a sample has only some of them.

    Parameters
    ----------
    x : matrix or str
        Features by samples, dense or sparse; an AnnData; or a formula such as ``"V ~ batch"``, as
        for `nmf`. A backed file stays on disk. Signed data need the method "semi".
    ranks : int or sequence of int
        The numbers of components to try, beside any `known` ones. If several are given and none
        shows structure, the best rank is 1, or 0 beside known components.
    method : str or NMFStrategy, optional
        An algorithm that supports missing cells. By default counts get "negbin", with one size for
        all ranks, or "poisson" if they are not overdispersed or are mostly zeros. Other data, and
        any with a `weight`, get "hals".
    nrun : int, default 20
        The runs at each rank. More give a steadier consensus, and steadier stabilities.
    seed : int, optional
        Makes the result repeatable, on any number of threads. As for `nmf`, it may instead name a
        seeding method.
    known : matrix, fit or ConsensusBasis, optional
        Features by components that are held fixed, on any scale: each is scaled to a sum of 1.
        Features are matched by name if both have names.
    repeats : int, optional
        How many sets of cells to hold out; by default 3, or 1 if `x` has over a million cells.
    data, rng, na_rm, absent, layer, mask_var : optional
        As for `nmf`.
    **arguments
        For `nmf` too, such as `checkpoint`, `pbackend`, `options` and those of the method.

    Returns
    -------
    Extraction
        With the `.best` rank, the `.measures` of all, the `.stability` of the best one's
        components, the limits `.lower` and `.upper` of W, and each rank's `.fit`. Accessors and
        `project` take it as its best fit.

    See Also
    --------
    consensusBasis : The consensus of runs or fits of your own.
    nmfCrossValidate : The held-out errors alone.
    plot : Draws the choice of rank, or the components with their spread.

    Examples
    --------
    >>> V = (10 * syntheticNMF(60, [10, 10, 10], noise=0.2, seed=1)).round()
    >>> found = nmfExtract(V, range(2, 6), nrun=10, seed=1)
    >>> found.best, bool(found.stability.min() > 0.9), coef(found).shape
    (3, True, (3, 30))
    """
    sizes, options = ranks_to_try(ranks), arguments.get("options")
    of_runs: dict[str, Any] = {
        "nrun": whole_number(nrun, "nrun", 2, MAX_RUNS),
        "options": [options, "k"],
        "callback": arguments.pop("callback", None),
    }
    with Progress(_STAGES, "nmfExtract", verbose=is_verbose(options)) as progress:
        target = read_target(
            x, method, arguments, data, layer, mask_var, na_rm=na_rm, absent=absent
        )
        if not target.largest:
            raise NMFValueError("x is all zero, so it has no components.")
        if repeats is None:
            repeats = REPEATS if HOLDOUT * math.prod(target.shape) <= ENOUGH_HELD_OUT else 1
        repeats = whole_number(repeats, "repeats", 1, MOST_REPEATS)
        if known is not None:
            arguments["model"] = _beside(_known_terms(known, target), arguments.get("model"))
        with trials_of(target, max(sizes), method, seed, rng, arguments, evens=True) as trials:
            warn_of_empty_or_tiny_items(target)
            del target  # see `trials_of`
            return extract(trials, sizes, int(known is None), repeats, progress, **of_runs)
