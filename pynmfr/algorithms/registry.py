"""The algorithms that `nmf` knows by name."""

import re
from typing import Any

from pynmfr.algorithms.brunet import Brunet
from pynmfr.algorithms.lee import Lee
from pynmfr.algorithms.nonsmooth import Nonsmooth
from pynmfr.algorithms.offset import Offset
from pynmfr.algorithms.strategy import ALGORITHMS, NMFStrategy
from pynmfr.arguments import match_name

ALGORITHMS.update(
    (strategy.name, strategy)
    for strategy in (
        NMFStrategy("brunet", Brunet),
        NMFStrategy("KL", Brunet, Stop="stationary"),
        NMFStrategy("lee", Lee),
        NMFStrategy("Frobenius", Lee, Stop="stationary"),
        NMFStrategy("offset", Offset),
        NMFStrategy("nsNMF", Nonsmooth),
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
        return ALGORITHMS[match_name(name, ALGORITHMS, "algorithm")]
    names = [known for known in ALGORITHMS if re.search(name or "", known)]
    if version is None:
        return [known for known in names if all or not known.startswith(".")]
    prefix = f".{version}#"
    return {known.removeprefix(prefix): known for known in names if known.startswith(prefix)}
