"""The results of one run and of many."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pynmfr.common.types import Integers
from pynmfr.data.labels import Matrix, labelled, positions
from pynmfr.data.table import is_sparse
from pynmfr.kernels.clusters import strongest
from pynmfr.models.accessors import fit
from pynmfr.models.rounding import SMALL_VALUES
from pynmfr.models.standard import AXES, NMF, NMFstd
from pynmfr.results import weights
from pynmfr.results.consensus_counts import ConsensusCounts
from pynmfr.results.display import html_table
from pynmfr.results.state_text import describe_state

_WEIGHING_SAMPLES = ("lee", "Frobenius", ".R#lee")  # the methods whose `weight` is by sample
_WEIGHING_CELLS = "ls-nmf", "hals", "poisson", "negbin", "beta", "semi"  # as objectives are named
_OF_SAMPLES_ONLY = "sum_to_one", "graph", "smoothness"  # no method can ask these of features


class Timing(NamedTuple):
    """Seconds of processor time and of clock time."""

    cpu: float = 0.0
    elapsed: float = 0.0

    def series(self) -> "pd.Series[float]":
        return pd.Series([self.cpu, self.elapsed], self._fields)

    @classmethod
    def total(cls, parts: Iterable["Timing"]) -> "Timing":
        return cls(*map(sum, zip(*parts, strict=True)))

    def __str__(self) -> str:
        return f"cpu {self.cpu:.3f} s, elapsed {self.elapsed:.3f} s"


def _yes_or_no(answer: bool) -> str:
    return "yes" if answer else "no"


class _Result(NMF):
    """The model's own parameters and labels are read and set through a fit."""

    _FORWARDED = frozenset({"theta", "offset", "misc", *AXES})

    def __getattr__(self, name: str) -> Any:
        if name in self._FORWARDED:
            return getattr(self.fit, name)
        raise AttributeError(f"An {type(self).__name__} has no {name!r}.")

    @abstractmethod
    def overview(self) -> dict[str, str]:
        """Return the rows of the table that a notebook or a report shows."""

    def _repr_html_(self) -> str:
        return html_table(type(self).__name__, pd.DataFrame(self.overview().items()), header=False)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._FORWARDED:
            getattr(self.fit, name)  # raises if this class of model has no such parameter
            setattr(self.fit, name, value)
        else:
            super().__setattr__(name, value)


@dataclass(eq=False, repr=False)
class NMFfit(_Result):
    """The result of one run: a model, and how it was found.

    Attributes
    ----------
    fit : NMFstd
        The fitted model. Its own parameters, such as ``theta``, can be read from here too.
    method, seed : str
        The names of the algorithm and of the seeding method.
    rng : ndarray
        The generator's state before the run; passing it as `seed` repeats the run.
    distance : str or callable
        The objective: the name of a loss, that of a method with its own, or a user's function.
    loss : str or None
        The loss in the objective, by which `project` and cross-validation measure too. That of
        a user's function is not known. An extraction of counts has "KL", by which its H was fitted.
    track : dict
        The objective by iteration: the last one alone, unless tracking was on.
    converged : bool
        Whether the stopping rule found that the fit no longer changes. It is False after
        `maxIter` or a fixed number of iterations, and for a fit that was given up.
    parameters : dict
        The arguments that the algorithm and its stopping rule were given, and the `layer` of an
        AnnData.

    See Also
    --------
    basis, coef, fitted : Read the model.
    summary : Measure its quality.
    save : Keep it in a file.
    NMFfitX : The result of several runs.

    Examples
    --------
    >>> res = nmf(esGolub(), 3, seed=123456)
    >>> res.niter, res.converged, res.fit.W.shape
    (480, True, (5000, 3))
    """

    model: NMFstd
    method: str
    seed: str
    rng: NDArray[np.int32]
    distance: Any
    track: dict[int, float]
    converged: bool
    parameters: dict[str, Any]
    runtime: Timing
    loss: str | None = field(kw_only=True)

    @property
    def fit(self) -> NMFstd:
        return self.model

    @fit.setter
    def fit(self, value: NMF) -> None:
        self.model = fit(value).copy()

    @property
    def niter(self) -> int:
        """The number of iterations done."""
        return max(self.track)

    @property
    def residuals(self) -> float:
        """The final value of the objective."""
        return self.track[self.niter]

    @property
    def extra(self) -> dict[str, Any]:
        """R's slot of this name, which holds the number of iterations."""
        return {"iteration": self.niter}

    @property
    def options(self) -> dict[str, Any]:
        """The options that left a trace in the fit: those of tracking."""
        is_tracked = len(self.track) > 1
        return {
            "track": is_tracked,
            "track_interval": sorted(self.track)[1] if is_tracked else None,
        }

    @property
    def call(self) -> str:
        """The call that made this run, in outline. `rng` holds the rest."""
        given = [f"x, {self.shape[2]}, {self.method!r}, seed={self.seed!r}", *self._given()]
        return f"nmf({', '.join(given)})"

    def _given(self, rounded: bool = False) -> list[str]:
        def shown(value: Any) -> str:
            if rounded and isinstance(value, float):
                return f"{value:.7g}"
            return str(value) if np.isscalar(value) else f"<{type(value).__name__}>"

        return [f"{name}={shown(value)}" for name, value in self.parameters.items()]

    def overview(self) -> dict[str, str]:
        n, p, rank = self.shape
        metric = self.distance if isinstance(self.distance, str) else "own objective"
        return {
            "algorithm": self.method,
            "model": type(self.model).__name__,
            "rank": str(rank),
            "target": f"{n:,} features x {p:,} samples",
            "seed": self.seed,
            "parameters": ", ".join(self._given(rounded=True)) or "defaults",
            "residuals": f"{self.residuals:.7g} ({metric})",
            "iterations": f"{self.niter:,}",
            "converged": _yes_or_no(self.converged),
            "time": f"{self.runtime.elapsed:.3g} s",
        }

    def run_fields(self) -> dict[str, Any]:
        """Return what describes this one run."""
        return {entry.name: getattr(self, entry.name) for entry in fields(NMFfit)}

    def _weights(self) -> Any:
        """Return `weight` as a matrix, or None if it is one number or a user's own argument."""
        weight, by_sample = self.parameters.get("weight"), self.method in _WEIGHING_SAMPLES
        if (
            not (by_sample or self.distance in _WEIGHING_CELLS)
            or weight is None
            or np.isscalar(weight)
        ):
            return None
        return weights.as_matrix(weight, self.shape[:2], by_sample)

    def _graph(self) -> Any:
        """Return the graph of the samples, which a fit holds as a sparse array in their order."""
        graph: Any = self.parameters.get("graph")
        return graph if is_sparse(graph) and graph.shape == (self.shape[1],) * 2 else None

    def _chosen_arguments(self, features: Integers, samples: Integers) -> dict[str, Any]:
        """Return those arguments that describe features or samples, for some of them."""
        graph = self._graph()
        return {
            "weight": weights.subset(self._weights(), self.model, features, samples),
            "graph": None if graph is None else graph.tocsr()[samples][:, samples],
        }

    def _with(self, model: NMFstd, arguments: dict[str, Any]) -> Self:
        moved = {name: value for name, value in arguments.items() if value is not None}
        return replace(self, model=model, parameters=self.parameters | moved)

    def subset(self, features: Integers, samples: Integers, components: Integers) -> Self:
        model = self.model.subset(features, samples, components)
        return self._with(model, self._chosen_arguments(features, samples))

    @property
    def T(self) -> "NMFfit":
        weight = self._weights()
        kept = {k: v for k, v in self.parameters.items() if k not in _OF_SAMPLES_ONLY}
        run = replace(NMFfit(**self.run_fields()), parameters=kept)
        return run._with(self.model.T, {"weight": None if weight is None else weight.T})

    def __repr__(self) -> str:
        named = isinstance(self.distance, str)
        given = ", ".join(self._given(rounded=True))
        details = [
            f"algorithm:  {self.method}",
            f"seed:  {self.seed}",
            f"RNG: {describe_state(self.rng)}",
            f"distance metric:  {repr(self.distance) if named else '<function>'}",
            f"residuals:  {self.residuals:.7g}",
            *([f"parameters: {given}"] if given else []),
            f"Iterations: {self.niter}",
            "Timing:",
            f" {self.runtime}",
            f"Converged: {_yes_or_no(self.converged)}",
            *_unlike_r(self.model),
        ]
        model = "\n  ".join(repr(self.model).splitlines())
        report = "\n  ".join(details)
        return f"<Object of class: NMFfit>\n # Model:\n  {model}\n # Details:\n  {report}"


def _unlike_r(model: NMFstd) -> list[str]:
    note = "Differs from R, whose start or floors spoil a fit of such small values (F3)"
    return [note] if model.misc.get(SMALL_VALUES) else []


def sample_groups(model: NMFstd) -> Integers:
    """Give each sample the position of its strongest free component."""
    return strongest(np.ascontiguousarray(model.h), model.free("H"))


class NMFfitX(_Result):
    """The result of several runs. Its model and its details are those of the best run.

    Attributes
    ----------
    nrun : int
        The number of runs.
    rng1 : ndarray
        The generator's state before the first run.
    tied : list of int
        The positions, from 0, of the runs whose objective is the lowest to within rounding.
        The first of them is the best run. It is empty if that was not recorded, as by R.
    callback : list
        What the callback returned for each run, if one was given.

    See Also
    --------
    NMFfitX1, NMFfitXn : Its two forms: with the best run alone, and with all.
    minfit : The best run.
    consensus, cophcor : How far the runs agree on the clusters.

    Examples
    --------
    >>> runs = nmf([[1, 2], [3, 5]], 1, nrun=3, seed=1)
    >>> isinstance(runs, NMFfitX), runs.nrun, deviance(runs) == deviance(runs.best)
    (True, 3, True)
    """

    nrun: int
    rng1: NDArray[np.int32]
    runtime_all: Timing
    callback: list[Any]
    tied: list[int]
    consensus_counts: ConsensusCounts

    @property
    @abstractmethod
    def best(self) -> NMFfit:
        """The first run whose objective is the lowest, to within rounding."""

    @property
    def consensus(self) -> Matrix:
        """For each pair of samples, the share of runs that clustered them together."""
        return labelled(self.consensus_counts.matrix(), self.fit.samples, self.fit.samples)

    def overview(self) -> dict[str, str]:
        return self.best.overview() | {
            "time": f"{self.runtime_all.elapsed:.3g} s",
            "runs": str(self.nrun),
        }

    def __repr__(self) -> str:
        lines = [f"Method: {self.best.method}", f"Runs:  {self.nrun}"]
        if len(self.tied) > 1:
            lines.append(f"Tied for best: {len(self.tied)} runs, of which the first is kept")
        lines += [f"Converged: {_yes_or_no(self.best.converged)}", *_unlike_r(self.fit), "RNG:"]
        lines += [f" {describe_state(self.rng1)}", "Total timing:", f" {self.runtime_all}"]
        return "\n  ".join([f"<Object of class: {type(self).__name__} >", *lines])


@dataclass(eq=False, repr=False)
class NMFfitX1(NMFfitX, NMFfit):
    """The best of several runs, with the consensus of them all.

    `nmf` returns it for `nrun` above 1. It is an `NMFfit` as well as an `NMFfitX`, and has the
    attributes of both. The factors of the other runs are not kept.

    Attributes
    ----------
    consensus_counts : object
        How often each pair of samples shared a cluster. `consensus` makes the matrix from it.

    See Also
    --------
    NMFfitXn : What ``options="k"`` returns, with every run.
    consensusmap : Draw the consensus.

    Examples
    --------
    >>> runs = nmf(esGolub()[:200, :], 2, nrun=3, seed=1)
    >>> runs.nrun, consensus(runs).shape
    (3, (38, 38))
    """

    nrun: int
    rng1: NDArray[np.int32]
    runtime_all: Timing
    consensus_counts: ConsensusCounts
    callback: list[Any] = field(default_factory=list)
    tied: list[int] = field(default_factory=list)

    @property
    def best(self) -> NMFfit:
        return NMFfit(**self.run_fields())

    def subset(self, features: Integers, samples: Integers, components: Integers) -> Self:
        part = super().subset(features, samples, components)
        part.consensus_counts = self.consensus_counts.subset(samples)
        return part


class NMFfitXn(NMFfitX, Sequence[NMFfit]):
    """Every one of several runs, as a sequence of `NMFfit`.

    `nmf` returns it with ``options="k"``. ``x[0]`` is the first run, while ``x[features, samples]``
    subsets them all. Functions that read one model take the best.

    Attributes
    ----------
    runs : list of NMFfit
        The runs, in the order of their random streams.

    See Also
    --------
    NMFfitX1 : The default, which keeps the factors of the best run only.
    consensusBasis : The components that recur across the runs.
    c : Join the runs of several calls.

    Examples
    --------
    >>> runs = nmf(esGolub()[:200, :], 2, nrun=3, seed=1, options="k")
    >>> deviance(runs) == min(deviance(run) for run in runs)
    True
    """

    def __init__(
        self, runs: Sequence[NMFfit], runtime_all: Timing, tied: Sequence[int] = ()
    ) -> None:
        self.runs, self.runtime_all, self.tied = list(runs), runtime_all, list(tied)
        self.nrun, self.rng1 = len(runs), runs[0].rng
        self.callback = []

    @property
    def best(self) -> NMFfit:
        if self.tied:
            return self.runs[self.tied[0]]
        return min(self.runs, key=lambda run: run.residuals)

    @property
    def fit(self) -> NMFstd:
        return self.best.fit

    @property
    def consensus_counts(self) -> ConsensusCounts:  # type: ignore[override]
        return ConsensusCounts(self.shape[1], [sample_groups(run.fit) for run in self.runs])

    def subset(self, features: Integers, samples: Integers, components: Integers) -> Self:
        # Weights are as large as the target, so the runs that shared them go on sharing them.
        parts, shared = [], {}
        for run in self.runs:
            key = id(run.parameters.get("weight")), id(run.parameters.get("graph"))
            if key not in shared:
                shared[key] = run._chosen_arguments(features, samples)
            parts.append(run._with(run.fit.subset(features, samples, components), shared[key]))
        return self._with_runs(parts)

    @property
    def T(self) -> Self:
        return self._with_runs([run.T for run in self.runs])

    def _with_runs(self, runs: list[NMFfit]) -> Self:
        result = type(self)(runs, self.runtime_all, self.tied)
        result.callback = self.callback
        return result

    def __repr__(self) -> str:
        in_turn = Timing.total(run.runtime for run in self.runs)
        return f"{super().__repr__()}\n  Sequential timing:\n   {in_turn}"

    def __getattr__(self, name: str) -> Any:
        derived = "niter", "residuals", "extra", "options", "call"
        of_a_run = name in derived or name in NMFfit.__dataclass_fields__
        return getattr(self.best, name) if of_a_run else super().__getattr__(name)

    def __len__(self) -> int:
        return self.nrun

    def __iter__(self) -> Iterator[NMFfit]:
        return iter(self.runs)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, list | range | np.ndarray):
            return [self.runs[k] for k in positions(key, self.nrun, None, "run")]
        return super().__getitem__(key) if isinstance(key, tuple) else self.runs[key]
