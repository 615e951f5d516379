"""Warnings about a finished fit that its numbers alone would not give away."""

import numpy as np

from pynmfr.common.arguments import keywords
from pynmfr.data.labels import listed
from pynmfr.engine.plan import Plan
from pynmfr.errors import warn
from pynmfr.kernels.factor import NEGLIGIBLE
from pynmfr.results.fits import NMFfit
from pynmfr.solvers.stopping import Settled
from pynmfr.target.target import Target

# Whether these apply is a fact about the samples, so they are no remedy to try or to lower.
_NO_STRENGTHS = "sum_to_one", "graph"


def _penalties(plan: Plan) -> list[str]:
    """Name the arguments that set the strengths of the method's penalties."""
    solver = plan.strategy.solver
    unused = ["smoothness"] if plan.arguments.get("graph") is None else []
    names = keywords(solver.penalties, 0) if solver else {}
    return [name for name in names if name not in (*_NO_STRENGTHS, *unused)]


def warn_of_dead_components(run: NMFfit, plan: Plan, target: Target) -> None:
    """Name the free components that add nothing to the fitted matrix."""
    model = run.model
    sizes = np.abs(model.w).sum(axis=0) * np.abs(model.h).sum(axis=1)
    is_free = model.free("W") & model.free("H")
    dead = np.flatnonzero((sizes <= NEGLIGIBLE * target.typical_total) & is_free)
    if len(dead) and run.niter and "restarts" not in model.misc:  # snmf has its own warning
        in_use = [name for name in _penalties(plan) if np.any(plan.arguments.get(name))]
        warn(
            f"At rank {plan.rank}, {run.method} left these components all zero: "
            f"{listed(model.component_labels, dead)}. Lower {' or '.join([*in_use, 'the rank'])}."
        )


def warn_of_unconverged_runs(plan: Plan, count: int, nrun: int) -> None:
    """Warn of runs that reached the default maxIter, except by R's methods, which often do."""
    rule, max_iter, is_users_limit = plan.stopping
    if count and isinstance(rule, Settled) and not is_users_limit:
        which = "its run" if nrun == 1 else f"{count} of {nrun} runs"
        remedies = ["a lower rank", *_penalties(plan)]
        warn(
            f"At rank {plan.rank}, {plan.strategy.name} ended {which} at maxIter, "
            f"{max_iter:,}, with the components still changing. Raise maxIter. Or the data "
            f"may not determine them: then try {' or '.join(remedies)}."
        )
