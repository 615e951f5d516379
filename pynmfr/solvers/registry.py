"""The algorithms that `nmf` knows by name."""

import re
from typing import Any

from pynmfr.common.arguments import match_name, register, starting_with
from pynmfr.errors import NMFValueError
from pynmfr.models.factory import model_class
from pynmfr.models.standard import NMF
from pynmfr.solvers.losses import LOSSES
from pynmfr.solvers.methods.brunet import BRUNET
from pynmfr.solvers.methods.hals import HALS
from pynmfr.solvers.methods.lee import LEE
from pynmfr.solvers.methods.ls_nmf import LS_NMF
from pynmfr.solvers.methods.ns_nmf import NS_NMF
from pynmfr.solvers.methods.offset import OFFSET
from pynmfr.solvers.methods.pe_nmf import PE_NMF
from pynmfr.solvers.methods.poisson import POISSON
from pynmfr.solvers.methods.semi import SEMI
from pynmfr.solvers.methods.si_nmf import SI_NMF
from pynmfr.solvers.methods.snmf import SNMF_L, SNMF_R
from pynmfr.solvers.objectives import Objective
from pynmfr.solvers.solver import Solver
from pynmfr.solvers.strategy import ALGORITHMS, MAX_ITER_OF_R, NMFStrategy

_MAX_ITER_OF_SNMF = 20_000


def _of_r(name: str, solver: Solver, stop: str | None, model: str = "NMFstd") -> NMFStrategy:
    """Make one of R's methods, which stops as it does in R; by its own rule if `stop` is None."""
    strategy = NMFStrategy(name, solver, model=model)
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
    )
)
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


def nmfAlgorithm(name: str | None = None, version: str | None = None, all: bool = False) -> Any:
    """List the algorithms' names, or return the algorithm called `name`.

    Parameters
    ----------
    name : str, optional
        A name or a unique prefix, in either case. With `version` or `all`, a regular
        expression that filters the list.
    version : {"R"}, optional
        List the plain versions, as a dict from each algorithm's name to its version's.
    all : bool
        Also list the names that start with a dot.

    Examples
    --------
    >>> nmfAlgorithm()[:3], nmfAlgorithm("ns").name
    (['brunet', 'KL', 'lee'], 'nsNMF')
    """
    if name is not None and version is None and not all:
        return getNMFMethod(name)
    names = [known for known in ALGORITHMS if re.search(name or "", known)]
    if version is None:
        return [known for known in names if all or not known.startswith(".")]
    prefix = f".{version}#"
    return {known.removeprefix(prefix): known for known in names if known.startswith(prefix)}


def getNMFMethod(name: str) -> NMFStrategy:
    """Return the algorithm that `name` is a prefix of.

    Examples
    --------
    >>> getNMFMethod("frob").name
    'Frobenius'
    """
    return ALGORITHMS[match_name(name, ALGORITHMS, "algorithm")]


def existsNMFMethod(name: str, exact: bool = True) -> bool:
    """Tell whether an algorithm has this name or, unless `exact`, one that starts with it.

    Examples
    --------
    >>> existsNMFMethod("bru"), existsNMFMethod("bru", exact=False)
    (False, True)
    """
    return name in ALGORITHMS if exact else bool(starting_with(name, ALGORITHMS))


def setNMFMethod(
    name: Any, method: Any = None, overwrite: bool = False, **arguments: Any
) -> NMFStrategy:
    """Register an algorithm, so that `nmf` knows it by name.

    Parameters
    ----------
    name : str or NMFStrategy
        The name, or a ready-made algorithm.
    method, **arguments
        As for `NMFStrategy`.
    overwrite : bool
        Replace an algorithm of the same name.

    Examples
    --------
    >>> _ = setNMFMethod("quick", "lee", maxIter=5)
    >>> niter(nmf([[1, 2], [3, 5]], 1, "quick"))
    5
    >>> removeNMFMethod("quick")
    True
    """
    if isinstance(name, NMFStrategy):
        name, method = name.name, name
    return register(ALGORITHMS, name, NMFStrategy(name, method, **arguments), overwrite)


nmfRegisterAlgorithm = setNMFMethod


def removeNMFMethod(name: str) -> bool:
    """Forget an algorithm, and tell whether there was one of exactly this name.

    Examples
    --------
    >>> removeNMFMethod("never registered")
    False
    """
    return ALGORITHMS.pop(name, None) is not None


def as_strategy(x: Any) -> NMFStrategy:
    """Accept an algorithm or its name."""
    return x if isinstance(x, NMFStrategy) else getNMFMethod(x)


def canFit(x: Any, y: Any, exact: bool = False) -> bool:
    """Tell whether the algorithm `x` fits the model, or the class of model, `y`.

    Examples
    --------
    >>> canFit("nsNMF", "NMFns"), canFit("brunet", "NMFns")
    (True, False)
    """
    strategy, cls = as_strategy(x), type(y.fit) if isinstance(y, NMF) else model_class(y)
    return cls is strategy.model if exact else strategy.fits(cls)


def is_mixed(x: Any) -> bool:
    """Tell whether an algorithm takes a target with negative cells.

    Examples
    --------
    >>> is_mixed("lee")
    False
    """
    return as_strategy(x).mixed
