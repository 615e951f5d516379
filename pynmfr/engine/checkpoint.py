"""A folder of finished runs, from which an interrupted or extended call carries on.

It holds ``checkpoint.nmf``, with digests of the data and the arguments, and a file for each
run. All are in the format of `save`, and each appears whole or not at all.
"""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pynmfr.algorithms.stopping import UsersRule
from pynmfr.engine import fingerprint
from pynmfr.engine.loop import Outcome
from pynmfr.engine.plan import Plan
from pynmfr.errors import NMFTypeError, NMFValueError, warn
from pynmfr.files import remove_stale_drafts
from pynmfr.models.target import Target
from pynmfr.rbase.generators import Stream
from pynmfr.rbase.random import is_unseeded
from pynmfr.store.archive import load, save

FORMAT = 1
_MANIFEST = "checkpoint.nmf"


def _model_facts(model: Any) -> list[Any] | None:
    if model is None:
        return None
    slots = {name: getattr(model, name) for name in model.slots}
    terms = [[terms.variables, terms.positions] for terms in (model.bterms, model.cterms)]
    return [model.w, model.h, model.features, model.samples, model.components, slots, terms]


def _settings(plan: Plan) -> dict[str, Any]:
    """List by name what decides a run's result, apart from the data, the rank and the stream."""
    strategy, start, stop = plan.strategy, plan.start, plan.stop
    functions = [strategy.function, strategy.Update, strategy.onInit, strategy.onReturn]
    rule = getattr(stop.function, "func", None) if isinstance(stop, UsersRule) else asdict(stop)
    given = _model_facts(start.given)
    return plan.arguments | {
        "method": [strategy.name, strategy.solver, strategy.objective, functions],
        "maxIter": plan.max_iter,
        "stop": [type(stop), rule],
        "tracking": plan.track_interval,
        "start": [start.name, start.seeding.method.method, start.seeding.arguments, given],
        "model": [type(start.template), start.slots],
    }


class Checkpoint:
    """Open the folder for a call, or refuse if it holds another call's runs.

    A generator that nobody seeded takes the state that the first call had.
    """

    def __init__(
        self, folder: Any, target: Target, plans: Sequence[Plan], stream: Stream, client: Any
    ) -> None:
        if not isinstance(folder, str | os.PathLike):
            raise NMFTypeError(f"checkpoint must be the name of a folder, not {folder!r}.")
        self.folder = Path(folder).expanduser()
        methods = {plan.label: _settings(plan) for plan in plans}
        self._names = {label: f"{i}-{label}" for i, label in enumerate(sorted(methods, key=str), 1)}
        stored = self._manifest()
        # The digest depends on the axis, and which one is cut on where V is, so on pbackend.
        axis = (stored or {}).get("axis", int(target.wide))
        settings = {"data": fingerprint.of_table(target.table, axis, client)} | {
            f"{name} of {label}": fingerprint.of_value(value)
            for label, own in methods.items()
            for name, value in own.items()
        }
        manifest = {"format": FORMAT, "settings": settings, "rng": stream.state, "axis": axis}
        if stored:
            self._require_same(stored, settings, stream)
        else:
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise NMFValueError(f"Cannot make {str(folder)!r}: {error.strerror}.") from error
            save(manifest, self.folder / _MANIFEST)
        # In each run's file too, in case two jobs began at once or files were copied in.
        self._call = fingerprint.of_value([settings, stream.state])
        remove_stale_drafts(self.folder)

    def _refuse(self, difference: str) -> NMFValueError:
        return NMFValueError(
            f"The checkpoint {str(self.folder)!r} holds the runs of another call: {difference}. "
            "Only nrun and the ranks may change. Repeat that call, or name another folder."
        )

    def _manifest(self) -> dict[str, Any] | None:
        if not (self.folder / _MANIFEST).exists():
            return None
        stored = load(self.folder / _MANIFEST)
        if not isinstance(stored, dict) or stored.get("format", FORMAT + 1) > FORMAT:
            raise NMFValueError(f"{str(self.folder)!r} needs a later pynmfr. Upgrade it.")
        return stored

    def _require_same(self, stored: Any, settings: Mapping[str, str], stream: Stream) -> None:
        theirs = stored["settings"]
        changed = [name for name in settings | theirs if settings.get(name) != theirs.get(name)]
        if any(name.startswith("method of") for name in changed):
            changed = ["method"]
        if is_unseeded(stream) and not changed:
            stream.restore(stored["rng"])
        elif not is_unseeded(stream) and stream.state.tolist() != stored["rng"].tolist():
            changed.append("seed")
        if changed:
            raise self._refuse(f"it differs in the {', the '.join(changed)}")

    def _path(self, plan: Plan, number: int) -> Path:
        name = re.sub(r"[^A-Za-z0-9-]+", "_", self._names[plan.label])[:40]
        return self.folder / f"{name}-rank{plan.rank}-run{number}.nmf"

    def read(self, plan: Plan, number: int) -> Outcome | None:
        """Return a run if it is there. Run 0 is that of a call with one run."""
        if not (path := self._path(plan, number)).exists():
            return None
        try:
            run = load(path)
        except NMFValueError as error:
            warn(f"{error} That run is done again.")
            return None
        if not isinstance(run, dict) or run.pop("call", None) != self._call:
            raise self._refuse(f"{path.name} is not from this one")
        model = plan.start.template.with_factors(run.pop("W"), run.pop("H"))
        for name, value in run.pop("slots").items():
            setattr(model, name, value)
        return Outcome(model, **run)

    def write(self, plan: Plan, number: int, outcome: Outcome) -> None:
        """Save a finished run."""
        run = outcome._asdict()
        model = run.pop("model")
        slots = {name: getattr(model, name) for name in (*model.slots, "misc")}
        try:
            save(
                run | {"call": self._call, "W": model.w, "H": model.h, "slots": slots},
                self._path(plan, number),
            )
        except NMFValueError as error:
            raise NMFValueError(
                f"{error} The runs saved so far are safe, and the same call carries on from them."
            ) from error
