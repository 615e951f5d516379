"""The algorithms that `nmf` knows by name."""

import re
from typing import Any

from pynmfr.algorithms.brunet import Brunet
from pynmfr.algorithms.hals import Hals
from pynmfr.algorithms.lee import Lee
from pynmfr.algorithms.nonsmooth import Nonsmooth
from pynmfr.algorithms.offset import Offset
from pynmfr.algorithms.pattern import PatternExpression
from pynmfr.algorithms.poisson import Poisson
from pynmfr.algorithms.semi import Semi
from pynmfr.algorithms.simultaneous import Simultaneous
from pynmfr.algorithms.snmf import SparseLeft, SparseRight
from pynmfr.algorithms.strategy import ALGORITHMS, NMFStrategy
from pynmfr.algorithms.weighted import Weighted
from pynmfr.arguments import match_name, register, starting_with
from pynmfr.models.factory import model_class
from pynmfr.models.standard import NMF

ALGORITHMS.update(
    (strategy.name, strategy)
    for strategy in (
        NMFStrategy("brunet", Brunet),
        NMFStrategy("KL", Brunet, Stop="stationary"),
        NMFStrategy("lee", Lee),
        NMFStrategy("Frobenius", Lee, Stop="stationary"),
        NMFStrategy("offset", Offset),
        NMFStrategy("nsNMF", Nonsmooth),
        NMFStrategy("ls-nmf", Weighted),
        NMFStrategy("pe-nmf", PatternExpression),
        NMFStrategy("siNMF", Simultaneous),
        NMFStrategy("snmf/r", SparseRight),
        NMFStrategy("snmf/l", SparseLeft),
        NMFStrategy("hals", Hals),
        NMFStrategy("poisson", Poisson),
        NMFStrategy("semi", Semi),
        # R's other versions of these give the same fits, so here they share the kernels.
        NMFStrategy(".siNMF", Simultaneous),
        NMFStrategy(".R#brunet", Brunet),
        NMFStrategy(".R#lee", Lee),
        NMFStrategy(".R#offset", Offset),
        NMFStrategy(".R#nsNMF", Nonsmooth),
    )
)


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
