"""The algorithms that `nmf` knows by name."""

import re
from typing import Any

from pynmfr.common.arguments import (
    also_object,
    flag,
    match_name,
    register,
    starting_with,
    suggestion,
)
from pynmfr.errors import NMFValueError
from pynmfr.models.factory import model_class
from pynmfr.models.standard import NMF
from pynmfr.solvers.losses import LOSSES
from pynmfr.solvers.methods.beta import BETA
from pynmfr.solvers.methods.brunet import BRUNET
from pynmfr.solvers.methods.hals import HALS
from pynmfr.solvers.methods.lee import LEE
from pynmfr.solvers.methods.ls_nmf import LS_NMF
from pynmfr.solvers.methods.negbin import NEGBIN
from pynmfr.solvers.methods.ns_nmf import NS_NMF
from pynmfr.solvers.methods.offset import OFFSET
from pynmfr.solvers.methods.pe_nmf import PE_NMF
from pynmfr.solvers.methods.poisson import POISSON
from pynmfr.solvers.methods.semi import SEMI
from pynmfr.solvers.methods.si_nmf import SI_NMF
from pynmfr.solvers.methods.snmf import SNMF_L, SNMF_R
from pynmfr.solvers.objectives import Objective
from pynmfr.solvers.solver import Solver
from pynmfr.solvers.strategy import (
    ALGORITHMS,
    MAX_ITER_OF_R,
    NAMES_IN_R,
    NMFStrategy,
    find_algorithm,
)

_MAX_ITER_OF_SNMF = 20_000


def _of_r(name: str, solver: Solver, stop: str | None, model: str = "NMFstd") -> NMFStrategy:
    """Make one of R's methods, which stops as it does in R; by its own rule if `stop` is None."""
    strategy = NMFStrategy(name, solver, model=model)
    NAMES_IN_R.append(name)
    strategy.Stop, strategy.max_iter = stop, MAX_ITER_OF_R if stop else _MAX_ITER_OF_SNMF
    return strategy


ALGORITHMS.update(
    (strategy.name, strategy)
    for strategy in (
        _of_r("brunet", BRUNET, "connectivity"),
        _of_r("KL", BRUNET, "stationary"),
        _of_r("lee", LEE, "connectivity"),
        _of_r("Frobenius", LEE, "stationary"),
        _of_r("offset", OFFSET, "connectivity", "NMFOffset"),
        _of_r("nsNMF", NS_NMF, "connectivity", "NMFns"),
        _of_r("ls-nmf", LS_NMF, "stationary"),
        _of_r("pe-nmf", PE_NMF, "stationary"),
        _of_r("siNMF", SI_NMF, "connectivity"),
        _of_r("snmf/r", SNMF_R, None),
        _of_r("snmf/l", SNMF_L, None),
        NMFStrategy("hals", HALS),
        NMFStrategy("poisson", POISSON),
        NMFStrategy("semi", SEMI, mixed=True),
        NMFStrategy("negbin", NEGBIN),
        NMFStrategy("beta", BETA),
    )
)
ALGORITHMS["snmf/r"].starts_from, ALGORITHMS["snmf/l"].starts_from = ("W",), ("H",)
# R's other versions of these give the same fits, so here they are the same.
ALGORITHMS.update(
    (name, NMFStrategy(name, name.removeprefix(".").removeprefix("R#")))
    for name in (".siNMF", ".R#brunet", ".R#lee", ".R#offset", ".R#nsNMF")
)


def objectives() -> dict[str, Objective]:
    """List by name the losses, and the objectives that bear the name of their method."""
    own = {name: x.scorer for name, x in ALGORITHMS.items() if x.objective == name}
    return LOSSES | own


def objective_of(distance: Any) -> Objective:
    """Return the objective that a fit records as its `distance`."""
    if not callable(distance) and distance not in objectives():
        raise NMFValueError(
            f"The objective of this fit is that of {distance!r}, which is not registered. "
            "Register that method with setNMFMethod, or name a loss."
        )
    return distance if callable(distance) else objectives()[distance]


def loss_behind(distance: Any) -> str | None:
    """Name the loss of a stored fit that records only its `distance`, as R's do."""
    objective = objectives().get(distance)
    return getattr(objective.loss if isinstance(objective, Solver) else objective, "name", None)


def nmfAlgorithm(
    name: Any = None,
    version: str | None = None,
    all: bool = False,
    *,
    error: bool = True,
    exact: bool = False,
) -> Any:
    """List the algorithms' names, or return the algorithm called `name`.

    The help of `nmf` says what each is for, and the manual has a page on each.

    Parameters
    ----------
    name : str, optional
        A name or a unique prefix, in either case. With `version` or `all`, a regular expression
        that the listed names start with.
    version : {"R"}, optional
        List the names of R's plain versions, such as ".R#brunet". Here they run the same code as
        the others.
    all : bool, default False
        Also list the names that start with a dot.
    error : bool, default True
        If False, an unknown name gives None.
    exact : bool, default False
        Take only the whole name.

    Returns
    -------
    list of str, dict, NMFStrategy or None
        The names; with `version`, a dict from each algorithm's name to its version's; or the
        algorithm. `nmf` takes a name or an algorithm as its `method`.

    See Also
    --------
    nmfArgs : An algorithm's arguments, with their defaults.
    setNMFMethod : Add an algorithm.
    nmfSeed : The same for seeding methods.

    Examples
    --------
    >>> nmfAlgorithm()[:3], nmfAlgorithm("ns").name
    (['brunet', 'KL', 'lee'], 'nsNMF')
    """
    if isinstance(name, NMFStrategy):
        return name
    if name is not None and version is None and not all:
        return getNMFMethod(name, error=error, exact=exact)
    names = [known for known in ALGORITHMS if re.match(rf"(\.(.+#)?)?(?:{name or ''})", known)]
    if version is None:
        return [known for known in names if all or not known.startswith(".")]
    prefix = f".{match_name(version, ['R'], 'version')}#"
    return {known.removeprefix(prefix): known for known in names if known.startswith(prefix)}


def getNMFMethod(
    name: str | None = None, *, all: bool = False, error: bool = True, exact: bool = False
) -> Any:
    """Return a registered algorithm.

    Parameters
    ----------
    name : str, optional
        A name or a prefix, in either case. R's own methods win a prefix, so "b" is "brunet" and not
        "beta". Without it, the names are listed.
    all : bool, default False
        Also list the names that start with a dot.
    error : bool, default True
        If False, an unknown name gives None.
    exact : bool, default False
        Take only the whole name.

    Returns
    -------
    NMFStrategy, list of str or None
        The algorithm itself, not a copy; or the names.

    See Also
    --------
    nmfAlgorithm : The same, and lists by a pattern.
    existsNMFMethod : Only ask whether there is one.

    Examples
    --------
    >>> getNMFMethod("frob").name
    'Frobenius'
    """
    if name is None:
        return nmfAlgorithm(all=all)
    if not flag(error, "error") and not existsNMFMethod(name, exact):
        return None
    if flag(exact, "exact") and name not in ALGORITHMS:
        raise NMFValueError(
            f"No algorithm is called exactly {name!r}. {suggestion(name, ALGORITHMS)}"
        )
    return find_algorithm(name)


def existsNMFMethod(name: str, exact: bool = True) -> bool:
    """Tell whether an algorithm is registered.

    Parameters
    ----------
    name : str
        Its name.
    exact : bool, default True
        If False, a prefix counts too, in either case.

    Returns
    -------
    bool
        True if there is at least one such algorithm.

    See Also
    --------
    nmfAlgorithm : List the algorithms, or return one.

    Examples
    --------
    >>> existsNMFMethod("bru"), existsNMFMethod("bru", exact=False)
    (False, True)
    """
    return name in ALGORITHMS if exact else bool(starting_with(name, ALGORITHMS))


def setNMFMethod(
    name: Any,
    method: Any = None,
    overwrite: bool = False,
    *,
    verbose: bool = True,
    **arguments: Any,
) -> NMFStrategy:
    """Register an algorithm, so that `nmf` knows it by name.

    `nmfRegisterAlgorithm` is another name for this function.

    Parameters
    ----------
    name : str or NMFStrategy
        The name, or a ready-made algorithm. A registered name without a `method` changes that
        algorithm, which needs `overwrite`.
    method : callable, str, NMFStrategy or Solver, optional
        A function ``(target, start)`` that returns the fitted model, or an algorithm to copy.
    overwrite : bool, default False
        Replace an algorithm of the same name, which is otherwise an error.
    verbose : bool, default True
        R's switch for a message. Nothing is printed here.
    **arguments
        Those of `NMFStrategy`, such as `Update` and `objective`, and defaults for those of `nmf`.

    Returns
    -------
    NMFStrategy
        The algorithm that was registered.

    See Also
    --------
    NMFStrategy : Make an algorithm without registering it.
    nmfCheck : Try it on a small matrix.
    removeNMFMethod : Forget it again.

    Examples
    --------
    >>> _ = setNMFMethod("quick", "lee", maxIter=5)
    >>> niter(nmf([[1, 2], [3, 5]], 1, "quick"))
    5
    >>> removeNMFMethod("quick")
    True
    """
    if method is None and isinstance(name, str):
        method = ALGORITHMS.get(name)
    strategy = NMFStrategy(name, method, **arguments)
    return register(ALGORITHMS, strategy.name, strategy, overwrite)


nmfRegisterAlgorithm = setNMFMethod


def removeNMFMethod(name: str) -> bool:
    """Forget an algorithm.

    Parameters
    ----------
    name : str
        Its whole name.

    Returns
    -------
    bool
        Whether there was one.

    See Also
    --------
    setNMFMethod : Register an algorithm.

    Examples
    --------
    >>> removeNMFMethod("never registered")
    False
    """
    return ALGORITHMS.pop(name, None) is not None


def as_strategy(x: Any) -> NMFStrategy:
    """Accept an algorithm or its name."""
    return x if isinstance(x, NMFStrategy) else find_algorithm(x)


def canFit(x: Any, y: Any, exact: bool = False) -> bool:
    """Tell whether an algorithm takes a class of model.

    Parameters
    ----------
    x : str or NMFStrategy
        The algorithm.
    y : model, fit, str or class
        The model, or its class.
    exact : bool, default False
        Accept only the algorithm's own class, as a ready-made start for the package's methods must
        be. Otherwise, as in R, a class derived from it counts.

    Returns
    -------
    bool
        True if it takes the class.

    See Also
    --------
    modelname : The class that an algorithm fits.
    is_mixed : Whether it takes negative cells.

    Examples
    --------
    >>> canFit("nsNMF", "NMFns"), canFit("brunet", "NMFns", exact=True)
    (True, False)
    """
    strategy, cls = as_strategy(x), type(y.fit) if isinstance(y, NMF) else model_class(y)
    return cls is strategy.model if exact else issubclass(cls, strategy.model)


@also_object
def is_mixed(x: Any) -> bool:
    """Tell whether an algorithm takes a target with negative cells.

    Parameters
    ----------
    x : str or NMFStrategy
        The algorithm.

    Returns
    -------
    bool
        Among the package's own, it is True for "semi" alone.

    See Also
    --------
    nneg, posneg : Make a matrix non-negative, for the other algorithms.

    Examples
    --------
    >>> is_mixed("lee")
    False
    """
    return as_strategy(x).mixed
