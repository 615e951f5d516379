"""`NMFStrategy`: an algorithm with its objective, its stopping rule and its defaults."""

import inspect
from collections.abc import Callable
from typing import Any

from pynmfr.algorithms.custom import Iterative, WholeFunction
from pynmfr.algorithms.objectives import DISTANCES, score
from pynmfr.algorithms.solver import DEFAULT_MAX_ITER, FIXED, SPARSE, Run, Solver
from pynmfr.arguments import bound, flag, keywords, match_name, takes_any_keyword
from pynmfr.errors import NMFTypeError
from pynmfr.models.factory import model_class
from pynmfr.models.standard import NMFstd

Function = Callable[..., Any]
# The registered algorithms by name. `registry` fills it, and a strategy may copy from it.
ALGORITHMS: dict[str, "NMFStrategy"] = {}


class NMFStrategy:
    """An algorithm, ready to be passed to `nmf` as `method`, or to be registered.

    A user's functions are given the target as a read-only array, or a sparse one, and the
    model without labels. They receive those arguments of `nmf` that they name.

    Parameters
    ----------
    name : str
        The name that fits report.
    method : callable, str or NMFStrategy, optional
        A function ``(target, start)`` that returns the fitted model, or an algorithm to
        copy with the changes given here.
    Update : callable, optional
        In place of `method`: a function ``(i, target, model)`` that does iteration `i`
        and returns the model.
    Stop : optional
        The default stopping rule, as for `NMFStop`. Without one, `Update` runs until
        `maxIter`.
    onInit, onReturn : callable, optional
        ``onInit(target, model)`` returns the model to start from, and
        ``onReturn(model)`` the model to report.
    objective : {"euclidean", "KL"} or callable
        What is reported and compared between runs: a function of ``(model, target)``.
    model : str or class
        The class of model that is fitted.
    mixed : bool
        Whether the target may have negative cells.
    **defaults
        Default values for arguments of `nmf`.

    Examples
    --------
    >>> def update(i, v, x):
    ...     x.H = nmf_update_KL_h(v, x.W, x.H)
    ...     return x
    >>> only_h = NMFStrategy("only H", Update=update, Stop=5, objective="KL")
    >>> niter(nmf([[1, 2], [3, 5]], 1, only_h))
    5
    """

    solver: type[Solver] | None = None
    function: Function | None = None
    Update: Function | None = None
    onInit: Function | None = None
    onReturn: Function | None = None
    Stop: Any = None  # None: the algorithm stops by itself and takes no other rule
    objective: Any = "euclidean"
    model: type[NMFstd] = NMFstd
    mixed = False
    max_iter = DEFAULT_MAX_ITER
    supports = frozenset({FIXED, SPARSE})

    def __init__(
        self,
        name: str,
        method: Any = None,
        *,
        Update: Function | None = None,
        Stop: Any = None,
        onInit: Function | None = None,
        onReturn: Function | None = None,
        objective: Any = None,
        model: Any = None,
        mixed: bool | None = None,
        **defaults: Any,
    ) -> None:
        self.defaults: dict[str, Any] = {}
        self._adopt(method)
        if not isinstance(name, str) or not name:
            raise NMFTypeError(f"An algorithm needs a name, not {name!r}.")
        self.name, self.defaults = name, self.defaults | defaults
        if Update is not None:
            self.solver, self.function, self.Update = None, None, Update
            self.Stop = False if self.Stop is None else self.Stop
            self.supports = NMFStrategy.supports
        if not (self.solver or callable(self.function) or callable(self.Update)):
            raise NMFTypeError("An algorithm needs a function, as method= or as Update=.")
        if onInit and not self.Update:
            raise NMFTypeError("onInit= goes with Update=.")
        self.onInit, self.onReturn = onInit or self.onInit, onReturn or self.onReturn
        self.Stop = self.Stop if Stop is None else Stop
        if objective is not None:
            self.objective = (
                objective if callable(objective) else match_name(objective, DISTANCES, "objective")
            )
        self.model = self.model if model is None else model_class(model)
        self.mixed = self.mixed if mixed is None else flag(mixed, "mixed")

    def _adopt(self, method: Any) -> None:
        if isinstance(method, str):
            method = ALGORITHMS[match_name(method, ALGORITHMS, "algorithm")]
        if isinstance(method, NMFStrategy):
            vars(self).update(vars(method))
        elif isinstance(method, type) and issubclass(method, Solver):
            self.solver, self.Stop, self.objective = method, method.stop, method.distance
            self.model, self.mixed = method.model_class, method.signed
            self.max_iter, self.supports = method.max_iter, method.supports
        else:
            self.function = method

    def _callables(self) -> list[tuple[Function, int]]:
        """List what takes arguments from `nmf`, each with how many come before those."""
        parts = [(self.solver, 1), (self.function, 2), (self.Update, 3), (self.onInit, 2)]
        return [(part, skip) for part, skip in [*parts, (self.objective, 2)] if callable(part)]

    @property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """The algorithm's own arguments."""
        return {k: v for part, skip in self._callables() for k, v in keywords(part, skip).items()}

    @property
    def takes_anything(self) -> bool:
        """Whether a user's function has ``**kwargs``, so that no argument is unknown."""
        return any(takes_any_keyword(part) for part, _ in self._callables())

    def fits(self, cls: type[NMFstd]) -> bool:
        """Tell whether the updates suit this class of model. Only a user knows of subclasses."""
        return cls is self.model if self.solver else issubclass(cls, self.model)

    def begin(self, run: Run, arguments: dict[str, Any]) -> Solver:
        """Set up one run."""
        solver: Solver
        if self.solver:
            solver = bound(self.solver, 1, arguments)(run)
        elif self.Update:
            solver = Iterative(run, self.Update, self.onInit, arguments)
        else:
            assert self.function
            solver = WholeFunction(run, self.function, arguments)
        if not self.solver or self.objective != solver.distance:
            solver.objective = lambda: score(  # type: ignore[method-assign]
                self.objective, solver.model(), run.target, arguments, run.mapper
            )
        return solver

    def __repr__(self) -> str:
        objective = repr(self.objective) if isinstance(self.objective, str) else "<function>"
        lines = [f"name: {self.name}", f"objective: {objective}", f"model: {self.model.__name__}"]
        lines.append(f"Stop: {'built in' if self.Stop is None else repr(self.Stop)}")
        return "\n ".join(["<object of class: NMFStrategy>", *lines])
