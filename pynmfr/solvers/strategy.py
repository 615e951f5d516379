"""`NMFStrategy`: an algorithm with its objective, its stopping rule and its defaults."""

import inspect
from collections import ChainMap
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

from pynmfr.common.arguments import (
    bound,
    count_required,
    flag,
    keywords,
    match_name,
    starting_with,
    takes_any_keyword,
)
from pynmfr.errors import NMFTypeError
from pynmfr.kernels.threads import ONE_THREAD, Threads
from pynmfr.models.factory import model_class
from pynmfr.models.standard import NMFstd
from pynmfr.solvers.imputation import prior_of
from pynmfr.solvers.losses import LOSSES, Loss
from pynmfr.solvers.objectives import Objective, score
from pynmfr.solvers.penalties import elastic_net, no_penalties
from pynmfr.solvers.requested import requested_penalties
from pynmfr.solvers.run import Run
from pynmfr.solvers.smoothness import found_smoothness
from pynmfr.solvers.solver import FIXED, SINGLE, SPARSE, WEIGHTS, Solver
from pynmfr.solvers.stopping import Settled
from pynmfr.solvers.users_functions import UsersRun
from pynmfr.target.target import Target
from pynmfr.target.weights import weighted

MAX_ITER_OF_R = 2000
_MAX_ITER_TO_SETTLE = 10_000
_WEIGHT = inspect.Parameter("weight", inspect.Parameter.KEYWORD_ONLY, default=None)
_OPTIONAL_PENALTIES = elastic_net, requested_penalties  # which by default add nothing to a loss

Function = Callable[..., Any]
# The registered algorithms by name. `registry` fills it, and a strategy may copy from it.
ALGORITHMS: dict[str, "NMFStrategy"] = {}
NAMES_IN_R: list[str] = []  # those of them that R has too


def find_algorithm(name: str) -> "NMFStrategy":
    """Look a name or a prefix up. R's methods win a prefix, so that ours change no script."""
    is_whole = not isinstance(name, str) or name.lower() in map(str.lower, ALGORITHMS)
    of_r = [] if is_whole else starting_with(name, filter(NAMES_IN_R.__contains__, ALGORITHMS))
    return ALGORITHMS[match_name(name, of_r or ALGORITHMS, "algorithm")]


class NMFStrategy:
    """An algorithm, ready to be passed to `nmf` as `method`, or to be registered.

    A user's functions are given the target as a read-only array, or a sparse one, and the
    model without labels. They receive those arguments of `nmf` that they name.

    Parameters
    ----------
    name : str or NMFStrategy, optional
        The name that fits report; by default that of `method`. An algorithm stands for both.
    method : callable, str, NMFStrategy or Solver, optional
        A function ``(target, start)`` that returns the fitted model, or an algorithm to copy with
        the changes given here, or a compiled method.
    algorithm : callable, optional
        R's other name for a function as `method`.
    Update : callable, optional
        In place of `method`: a function ``(i, target, model)`` that does iteration `i` and returns
        the model. The stopping rules and tracking then work as for any method.
    Stop : int, float, str, callable or rule, optional
        The default stopping rule, as for `NMFStop`. Without one, `Update` runs until `maxIter`.
    onInit, onReturn : callable, optional
        Called before and after the iterations. ``onInit(target, model)``, or
        ``onInit(strategy, target, model)``, goes with `Update` and returns the model to start from.
        ``onReturn(model)`` returns the model to report.
    objective : {"euclidean", "KL"} or callable, optional
        What is reported and compared between runs: a loss, or a function of ``(model, target)``.
        The default is that of a copied or compiled method, or else "euclidean".
    model : str or class, optional
        The class of model that is fitted; by default that of a copied algorithm, or "NMFstd".
    mixed : bool, optional
        Whether the target may have negative cells; by default only if a copied algorithm says so.
    defaults : dict, optional
        Default values for arguments of `nmf`, such as `maxIter`.
    **arguments
        More such defaults.

    See Also
    --------
    setNMFMethod : Register it under its name.
    nmfCheck : Try it on a small matrix.
    nmf_update_KL_h, nmf_update_euclidean_h, afhals, fcnnls : Steps to build an update from.

    Examples
    --------
    >>> def update(i, v, x):
    ...     x.H = nmf_update_KL_h(v, x.W, x.H)
    ...     return x
    >>> only_h = NMFStrategy("only H", Update=update, Stop=5, objective="KL")
    >>> niter(nmf([[1, 2], [3, 5]], 1, only_h))
    5
    """

    solver: Solver | None = None
    function: Function | None = None
    Update: Function | None = None
    onInit: Function | None = None
    onReturn: Function | None = None
    Stop: Any = None  # None: the algorithm stops by itself and takes no other rule
    objective: Any = "euclidean"
    model: type[NMFstd] = NMFstd
    _own_objective: Solver | None = None
    mixed = False
    starts_from: tuple[str, ...] = ("W", "H")  # the factors of the start that it reads
    max_iter = MAX_ITER_OF_R
    supports = frozenset({FIXED, SPARSE, SINGLE})

    def __init__(
        self,
        name: Any = None,
        method: Any = None,
        *,
        algorithm: Function | None = None,
        Update: Function | None = None,
        Stop: Any = None,
        onInit: Function | None = None,
        onReturn: Function | None = None,
        objective: Any = None,
        model: Any = None,
        mixed: bool | None = None,
        defaults: Mapping[str, Any] | None = None,
        **arguments: Any,
    ) -> None:
        methods = [given for given in (method, algorithm) if given is not None]
        if isinstance(name, NMFStrategy):
            name, methods = None, [name, *methods]
        self.defaults: dict[str, Any] = {}
        for given in methods:
            self._adopt(name, given)
        name = getattr(self, "name", None) if name is None else name
        if not isinstance(name, str) or not name:
            raise NMFTypeError(f"An algorithm needs a name, not {name!r}.")
        self.name: str = name
        self.defaults = {**self.defaults, **(defaults or {}), **arguments}
        if Update is not None:
            self.solver, self.function, self.Update = None, None, Update
            self.Stop = False if self.Stop is None else self.Stop
            self.supports, self.starts_from = NMFStrategy.supports, NMFStrategy.starts_from
        if not (self.solver or callable(self.function) or callable(self.Update)):
            raise NMFTypeError("An algorithm needs a function, as method= or as Update=.")
        if onInit and not self.Update:
            raise NMFTypeError("onInit= goes with Update=.")
        self.onInit, self.onReturn = onInit or self.onInit, onReturn or self.onReturn
        self.Stop = self.Stop if Stop is None else Stop
        if objective is not None:
            self.objective = (
                objective if callable(objective) else match_name(objective, LOSSES, "objective")
            )
        self.model = self.model if model is None else model_class(model)
        self.mixed = self.mixed if mixed is None else flag(mixed, "mixed")

    def _adopt(self, name: str, method: Any) -> None:
        if isinstance(method, str):
            method = find_algorithm(method)
        if isinstance(method, NMFStrategy):
            vars(self).update(vars(method))
        elif isinstance(method, Solver):
            self.solver, self.supports = method, method.supports
            self.Stop, self.max_iter = Settled(), _MAX_ITER_TO_SETTLE
            # An objective that is more than a loss goes by the method's name.
            is_plain = method.penalties is no_penalties and method.reported is None
            is_plain = is_plain and WEIGHTS not in method.supports
            self.objective = method.loss.name if is_plain else name
            self._own_objective = method
        else:
            self.solver, self.function, self.Update, self.Stop = None, method, None, None
            self.supports, self.starts_from = NMFStrategy.supports, NMFStrategy.starts_from

    @property
    def _leading_of_init(self) -> int:
        """Count the arguments that `onInit` gets by position: three in R's form, else two."""
        return 3 if self.onInit and count_required(self.onInit) > 2 else 2

    def _callables(self) -> list[tuple[Function, int]]:
        """List what takes arguments from `nmf`, each with how many come before those."""
        parts: list[Any] = (
            [(self.solver.penalties, 0), (self.solver.update, 1)] if self.solver else []
        )
        parts += [(self.function, 2), (self.Update, 3), (self.onInit, self._leading_of_init)]
        return [(part, skip) for part, skip in [*parts, (self.objective, 2)] if callable(part)]

    @property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """The algorithm's own arguments."""
        own = {k: v for part, skip in self._callables() for k, v in keywords(part, skip).items()}
        return own | {"weight": _WEIGHT} if WEIGHTS in self.supports else own

    def weights_in(self, arguments: Mapping[str, Any]) -> Any:
        """Return the weights of the cells, if it takes such and the arguments have any."""
        return arguments.get("weight") if WEIGHTS in self.supports else None

    def weighed(self, target: Target, arguments: Mapping[str, Any]) -> Target:
        """Return the target under those weights."""
        is_quick = bool(self.solver and self.solver.loss.of_zeros)
        return weighted(target, self.weights_in(arguments), is_quick)

    def graph_in(self, arguments: Mapping[str, Any]) -> Any:
        """Return the graph of the samples, unless `graph` is an argument of a user's own."""
        is_ours = self.solver and self.solver.penalties is requested_penalties
        return arguments.get("graph") if is_ours else None

    def takes_negative_cells(self, arguments: Mapping[str, Any]) -> bool:
        """Tell whether V may have them. Readings with an uncertainty can lie below zero."""
        is_weighted = self.weights_in(arguments) is not None
        return self.mixed or bool(is_weighted and self.loss and self.loss.signed)

    @property
    def takes_anything(self) -> bool:
        """Whether a user's function has ``**kwargs``, so that no argument is unknown."""
        return any(takes_any_keyword(part) for part, _ in self._callables())

    def fits(self, cls: type[NMFstd]) -> bool:
        """Tell whether the updates suit this class of model. Only a user knows of subclasses."""
        return cls is self.model if self.solver else issubclass(cls, self.model)

    @property
    def scorer(self) -> Objective:
        """What `objective` names."""
        if isinstance(self.objective, str):
            return LOSSES.get(self.objective) or self._own_objective  # type: ignore[return-value]
        return self.objective  # type: ignore[no-any-return]

    @property
    def loss(self) -> Loss | None:
        """The loss in the objective, which is not known of a user's function."""
        scorer = self.scorer
        return scorer.loss if isinstance(scorer, Solver) else LOSSES.get(self.objective)

    def distance(self, arguments: dict[str, Any]) -> Any:
        """Return the `objective` of a fit with these arguments: the loss, if that is all."""
        own = self.scorer
        if not isinstance(own, Solver) or own.reported or own.penalties not in _OPTIONAL_PENALTIES:
            return self.objective
        is_penalised = any(bound(own.penalties, 0, arguments)())
        is_plain = self.weights_in(arguments) is None and not is_penalised
        return own.loss.name if is_plain else self.objective

    def begin(
        self,
        target: Target,
        start: NMFstd,
        arguments: dict[str, Any],
        threads: Threads = ONE_THREAD,
        literal: bool = False,
    ) -> Run:
        """Set up one run. The parameters are those of `Run`, and the arguments of `nmf`."""
        if solver := self.solver:
            run = Run(target, start, threads, literal)
            run.strategy, run.arguments, run.loss = self, arguments, solver.loss
            graph = self.graph_in(arguments)
            if graph is not None and arguments.get("smoothness") is None:
                plain = {k: v for k, v in arguments.items() if k in keywords(solver.update, 1)}
                begin = partial(self.begin, target, arguments=plain, threads=threads)
                method = solver, repr(plain)
                run.resolved["smoothness"] = found_smoothness(graph, target, start, begin, method)
            # Not through `run`: a cycle of references would keep a finished run in memory.
            known = ChainMap(run.resolved, arguments)
            run.penalties = cache(lambda: bound(solver.penalties, 0, dict(known))())
            if target.missing:
                run.prior = prior_of(target, run.parameters)
            run.steps = bound(solver.update, 1, arguments)(run)
            run.require_penalties_used(self.name)
        else:
            run = self._begin_function(UsersRun(target, start, threads), arguments)
        settings = ChainMap(run.resolved, arguments)
        run.score = lambda model: score(self.scorer, model, target, dict(settings), threads)
        run.loss_size = self.loss.given(settings).size(target) if self.loss and not literal else 0.0
        return run

    def _begin_function(self, run: UsersRun, arguments: dict[str, Any]) -> UsersRun:
        if self.Update:
            run.update = bound(self.Update, 3, arguments)
            if self.onInit:
                count, leading = self._leading_of_init, (self, run.target.matrix, run.current)
                run.accept(bound(self.onInit, count, arguments)(*leading[-count:]))
        elif self.function:  # the whole fit, which counts as one iteration
            whole_fit = bound(self.function, 2, arguments)
            run.update = lambda _, target, model: whole_fit(target, model)
            run.hooks.watch = lambda: iter([1])
        return run

    def __repr__(self) -> str:
        objective = repr(self.objective) if isinstance(self.objective, str) else "<function>"
        lines = [f"name: {self.name}", f"objective: {objective}", f"model: {self.model.__name__}"]
        lines.append(f"Stop: {'built in' if self.Stop is None else repr(self.Stop)}")
        return "\n ".join(["<object of class: NMFStrategy>", *lines])
