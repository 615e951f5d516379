"""The seeding methods that `nmf` knows by name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pynmfr.common.arguments import (
    keywords,
    match_name,
    refuse_unknown,
    register,
    starting_with,
    takes_any_keyword,
)
from pynmfr.errors import NMFTypeError
from pynmfr.models.standard import NMF, NMFstd
from pynmfr.starts.ica import ica_start
from pynmfr.starts.nndsvd import nndsvd_start
from pynmfr.starts.random import random_start
from pynmfr.starts.spa import spa_start
from pynmfr.target.target import Target


@dataclass(init=False, unsafe_hash=True)
class NMFSeed:
    """A seeding method: what makes the model from which a run starts.

    Pass it to `nmf` as `seed`. The generator is then seeded by `rng`.

    Parameters
    ----------
    name : str
        The name that fits report.
    method : callable
        A function ``(model, target)`` that fills the blank model and returns it. Its draws from
        `runif`, `rmatrix` and their kin come from the run's own stream.
    key : str, optional
        R's word for `name`.

    See Also
    --------
    setNMFSeed : Register it under its name.
    nmfSeed : The methods that are registered.
    seed : Make a start without fitting it.

    Examples
    --------
    >>> def flat(model, target):
    ...     model.W = model.H = 1
    ...     return model
    >>> seeding(nmf([[1, 2], [3, 5]], 1, seed=NMFSeed("flat", flat)))
    'flat'
    """

    name: str
    method: Callable[..., Any]

    def __init__(self, name: Any = None, method: Any = None, *, key: Any = None) -> None:
        self.name, self.method = key if name is None else name, method
        if not isinstance(self.name, str) or not callable(self.method):
            raise NMFTypeError("A seeding method needs a name and a function of (model, target).")

    def __repr__(self) -> str:
        return f"<object of class:  NMFSeed >\nname:\t {self.name}\nmethod:\t <function>"

    def check(self, arguments: dict[str, Any]) -> None:
        """Refuse arguments that the method does not take."""
        if not takes_any_keyword(self.method):
            refuse_unknown(arguments, keywords(self.method, 2), f"argument of seed {self.name!r}")

    def fill(self, model: NMFstd, target: Target, arguments: dict[str, Any]) -> NMFstd:
        """Return the start."""
        result = self.method(model, target.matrix, **arguments)
        if not isinstance(result, NMF):
            raise NMFTypeError(
                f"A seeding method must return a model, not {type(result).__name__}."
            )
        return result.fit


class BuiltInSeed(NMFSeed):
    """A method that works on the packed target, whatever its storage."""

    def fill(self, model: NMFstd, target: Target, arguments: dict[str, Any]) -> NMFstd:
        return self.method(model, target, **arguments)  # type: ignore[no-any-return]


# "none" keeps the factors given in model=; it draws only the one that may be absent.
SEEDS: dict[str, NMFSeed] = {
    "none": BuiltInSeed("none", random_start),
    "random": BuiltInSeed("random", random_start),
    "ica": BuiltInSeed("ica", ica_start),
    "nndsvd": BuiltInSeed("nndsvd", nndsvd_start),
    "spa": BuiltInSeed("spa", spa_start),
}


def nmfSeed(name: str | None = None, *, error: bool = True, exact: bool = False) -> Any:
    """List the seeding methods, or return one of them.

    "random" draws uniform factors on the scale of V, "nndsvd" starts from its singular vectors,
    "ica" from its independent components, "spa" from its purest samples, and "none" from the
    factors given in `model`. `getNMFSeed` is another name for this function.

    Parameters
    ----------
    name : str, optional
        A name or a unique prefix, in either case. Without it, the names are listed.
    error : bool, default True
        If False, an unknown name gives None.
    exact : bool, default False
        Take only the whole name.

    Returns
    -------
    list of str, NMFSeed or None
        The names, or the method. `nmf` takes a name or a method as its `seed`.

    See Also
    --------
    setNMFSeed : Add a method.
    seeding : The method that a fit began with.
    nmfAlgorithm : The same for algorithms.

    Notes
    -----
    Two methods take arguments, as in ``seed=["nndsvd", {"densify": "average"}]``.

    "nndsvd" leaves many zeros, which multiplicative steps barely move. Its `densify` keeps them
    ("none", the default), or fills them with the mean of V ("average"), or with draws up to 1% of
    that ("random").

    "ica" needs a dense V without missing cells. It takes the arguments of R's ``fastICA``:

    - `alg_typ`: find the components all at once ("parallel", the default), or one by one
      ("deflation")
    - `fun`: the contrast, "logcosh" (the default) or "exp"; `alpha`, from 1 (the default) to 2, is
      the steepness of the first
    - `maxit`, 200, and `tol`, 1e-4: when its search ends
    - `ica_method`: which of fastICA's two versions to follow, "C" (the default) or "R"
    - `row_norm`: if True, first standardise the features under "C", or the samples under "R"
    - `w_init`: an r x r matrix to search from, in place of a random one
    - `verbose`: if True, print whether the search converged

    Examples
    --------
    >>> nmfSeed("ran").name
    'random'
    """
    if name is None:
        return list(SEEDS)
    if not error and not existsNMFSeed(name, exact):
        return None
    if exact:
        refuse_unknown([name], SEEDS, "seeding method")
    return SEEDS[match_name(name, SEEDS, "seeding method")]


getNMFSeed = nmfSeed


def existsNMFSeed(name: str, exact: bool = True) -> bool:
    """Tell whether a seeding method is registered.

    Parameters
    ----------
    name : str
        Its name.
    exact : bool, default True
        If False, a prefix counts too, in either case.

    Returns
    -------
    bool
        True if there is at least one such method.

    See Also
    --------
    nmfSeed : List the methods, or return one.

    Examples
    --------
    >>> existsNMFSeed("nndsvd")
    True
    """
    return name in SEEDS if exact else bool(starting_with(name, SEEDS))


def setNMFSeed(
    name: Any, method: Any = None, overwrite: bool = False, *, verbose: bool = True
) -> NMFSeed:
    """Register a seeding method, so that `nmf` knows it by name.

    Parameters
    ----------
    name : str or NMFSeed
        The name, or a ready-made seeding method.
    method : callable, optional
        With a name: a function ``(model, target)``, as for `NMFSeed`.
    overwrite : bool, default False
        Replace a method of the same name, which is otherwise an error.
    verbose : bool, default True
        R's switch for a message. Nothing is printed here.

    Returns
    -------
    NMFSeed
        The method that was registered.

    See Also
    --------
    removeNMFSeed : Forget it again.
    setNMFMethod : The same for algorithms.

    Examples
    --------
    >>> _ = setNMFSeed("again", lambda model, target: rnmf(model))
    >>> seeding(nmf([[1, 2], [3, 5]], 1, seed="again"))
    'again'
    >>> removeNMFSeed("again")
    True
    """
    seed = name if isinstance(name, NMFSeed) else NMFSeed(name, method)
    return register(SEEDS, seed.name, seed, overwrite)


def removeNMFSeed(name: str) -> bool:
    """Forget a seeding method.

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
    setNMFSeed : Register a method.

    Examples
    --------
    >>> removeNMFSeed("never registered")
    False
    """
    return SEEDS.pop(name, None) is not None
