"""Choosing a rank by the error on cells that the fit has not seen."""

from typing import Any

from pynmfr.common.arguments import number, whole_number
from pynmfr.engine.options import is_verbose
from pynmfr.engine.request import ranks_to_try
from pynmfr.ranks.held_out import HOLDOUT, MOST_REPEATS, REPEATS, CrossValidation, cross_validate
from pynmfr.ranks.trials import read_target, trials_of
from pynmfr.terminal import Progress


def nmfCrossValidate(
    x: Any,
    ranks: Any,
    method: Any = None,
    *,
    holdout: float = HOLDOUT,
    repeats: int = REPEATS,
    data: Any = None,
    seed: Any = None,
    rng: Any = None,
    na_rm: bool = False,
    absent: str = "zero",
    layer: str | None = None,
    mask_var: Any = None,
    **arguments: Any,
) -> CrossValidation:
    """Hide random cells, fit each rank to the rest, and measure the error on the hidden ones.

    The largest 2% of those errors are cut to the next one, so that no few cells decide. Copies of a
    sample are left out, and counts are fitted as in `nmfExtract`.

    Parameters
    ----------
    x : matrix or str
        Features by samples, dense or sparse; or a formula such as ``"V ~ batch"``, as for `nmf`.
    ranks : sequence of int
        The ranks to compare.
    method : str or NMFStrategy, optional
        An algorithm that supports missing cells. Its loss is the measure of error. By default
        counts get "negbin", with one size for all ranks, or "poisson" if they are not
        overdispersed or are mostly zeros. Other data, and any with a `weight`, get "hals".
    holdout : float, default 0.1
        The share of cells to hide, though never more cells than `x` has non-zeros.
    repeats : int, default 3
        How many sets of cells to try. Every rank sees the same sets.
    data, seed, rng, na_rm, absent, layer, mask_var : optional
        As for `nmf`.
    **arguments
        For `nmf` too, such as `checkpoint`, `pbackend` and those of the method. A `weight`
        weighs the errors too.

    Returns
    -------
    CrossValidation
        With the table `.measures`, and the `.best` rank: the lowest within a standard error of
        the least error.

    See Also
    --------
    nmfExtract : Also asks that the components be stable, and returns them.
    plot : Draws the errors.

    Examples
    --------
    >>> V = syntheticNMF(60, [10, 10, 10], noise=0.1, seed=1)
    >>> nmfCrossValidate(V, range(1, 6), seed=1).best
    3
    """
    share = number(holdout, "holdout", 0, 0.9)
    count = whole_number(repeats, "repeats", 1, MOST_REPEATS)
    sizes = ranks_to_try(ranks)
    with Progress(1, "nmfCrossValidate", verbose=is_verbose(arguments.get("options"))):
        target = read_target(
            x, method, arguments, data, layer, mask_var, na_rm=na_rm, absent=absent
        )
        with trials_of(target, max(sizes), method, seed, rng, arguments) as trials:
            del target  # see `trials_of`
            return cross_validate(trials, sizes, share, count)
