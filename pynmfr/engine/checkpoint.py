"""A folder of finished runs, from which an interrupted or extended call carries on.

It holds ``checkpoint.nmf``, with digests of the data and the arguments, and a file for each
run. All are in the format of `save`, and each appears whole or not at all.

No digest can tell whether the code has changed, so a stored run is done again and compared. The
runs that one version of the code made share a *lineage*, and checking one checks them all.
"""

import os
import re
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from pynmfr.common.files import locking, remove_stale_drafts
from pynmfr.engine import fingerprint
from pynmfr.engine.comparison import is_same_run, settings_of, unknown_in, users_functions
from pynmfr.engine.loop import Outcome, Task
from pynmfr.engine.plan import Plan
from pynmfr.errors import NMFTypeError, NMFValueError, holding_warnings, warn
from pynmfr.io.store.archive import load, save
from pynmfr.rbase.generators import Stream, stream_from
from pynmfr.target.target import Target

FORMAT = 3
_MANIFEST = "checkpoint.nmf"
Perform = Callable[[Sequence[Task]], Iterable[tuple[Task, Outcome | Exception]]]


class Checkpoint:
    """Open the folder for a call, or refuse if it holds another call's runs.

    A generator that nobody seeded takes the state that the first call had.
    """

    def __init__(self, folder: Any, target: Target, plans: Sequence[Plan], stream: Stream) -> None:
        if not isinstance(folder, str | os.PathLike):
            raise NMFTypeError(f"checkpoint must be the name of a folder, not {folder!r}.")
        self.folder, self._target, self._plans = Path(folder).expanduser().absolute(), target, plans
        methods = {plan.label: settings_of(plan) for plan in plans}
        self._names = {label: f"{i}-{label}" for i, label in enumerate(sorted(methods, key=str), 1)}
        # The digest depends on the axis along which V is cut, which can change with pbackend.
        digest = cache(partial(fingerprint.of_table, target.table, client=target.client))
        settings = {
            f"{name} of {label}": fingerprint.of_value(value)
            for label, own in methods.items()
            for name, value in own.items()
        }
        path, axis = self.folder / _MANIFEST, int(target.wide)
        if not path.exists():
            manifest = {"format": FORMAT, "rng": stream.state, "axis": axis}
            manifest["settings"] = {"data": digest(axis)} | settings
            with locking(self.folder):  # of two jobs that start together, one is first
                if not path.exists():
                    save(manifest, path)
        stored = load(path)
        if not isinstance(stored, dict) or stored.get("format", FORMAT + 1) > FORMAT:
            raise NMFValueError(f"{str(self.folder)!r} needs a later pynmfr. Upgrade it.")
        data = digest(stored.get("axis", axis))
        self._require_same(stored, {"data": data} | settings, stream)
        # In each run's file too, in case files were copied in.
        self._call = fingerprint.of_value([stored["settings"], stored["rng"]])
        # By method, the lineages that are known to be this code's. New runs join the last.
        self._lineages: dict[str, list[str | None]] = {
            name: [secrets.token_hex(8)] for name in methods
        }
        remove_stale_drafts(self.folder)

    def _refuse(self, difference: str) -> NMFValueError:
        return NMFValueError(
            f"The checkpoint {str(self.folder)!r} holds the runs of another call: {difference}. "
            "Only nrun and the ranks may change. Repeat that call, or name another folder."
        )

    def _require_same(self, stored: Any, settings: Mapping[str, str], stream: Stream) -> None:
        theirs = stored["settings"]
        changed = [name for name in settings | theirs if settings.get(name) != theirs.get(name)]
        unknown = {name for plan in self._plans for name in unknown_in(stored["format"], plan)}
        changed = [name for name in changed if name not in unknown & theirs.keys()]
        if any(name.startswith("method of") for name in changed):
            changed = ["method"]
        if stream.unseeded and stored["rng"][0] == stream.code:
            if not changed:
                stream.restore(stored["rng"])
        elif not np.array_equal(stream.state, stored["rng"]):
            changed.append("seed")
        if changed:
            raise self._refuse(f"it differs in the {', the '.join(changed)}")

    def _path(self, plan: Plan, number: int | str) -> Path:
        name = re.sub(r"[^A-Za-z0-9-]+", "_", self._names[plan.label])[:40]
        return self.folder / f"{name}-rank{plan.rank}-run{number}.nmf"

    def _load(self, plan: Plan, path: Path) -> tuple[Outcome, str | None] | None:
        """Return a stored run and its lineage, which is None in format 1."""
        try:
            run = load(path)
        except NMFValueError as error:
            warn(f"{error} That run is done again.")
            return None
        if not isinstance(run, dict) or run.pop("call", None) != self._call:
            raise self._refuse(f"{path.name} is not from this one")
        lineage = run.pop("lineage", None)
        model = plan.start.template.with_factors(run.pop("W"), run.pop("H"))
        for name, value in run.pop("slots").items():
            setattr(model, name, value)
        return Outcome(model, **run), lineage

    def _samples(self) -> list[tuple[int, Outcome, str | None]]:
        """Choose the stored runs to do again, each with its plan's position and its lineage.

        A change shows most surely in the longest run, at the highest rank, that its rule ended.
        A user's function may treat each rank differently, so there each has its own sample.
        """
        chosen: dict[Any, Any] = {}
        for index, plan in enumerate(self._plans):
            own_rank = plan.rank if users_functions(plan) else None
            for path in sorted(self.folder.glob(self._path(plan, "*").name)):
                with holding_warnings():  # `read` names a damaged file
                    found = self._load(plan, path)
                if found:
                    outcome, lineage = found
                    priority = outcome.converged, plan.rank, max(outcome.track)
                    key = plan.label, lineage, own_rank
                    if key not in chosen or priority > chosen[key][0]:
                        chosen[key] = priority, (index, outcome, lineage)
        return [sample for _, sample in chosen.values()]

    def verify_code(self, perform: Perform) -> None:
        """Do a sample of the stored runs again, and refuse the folder if one differs."""
        samples = self._samples()

        def redone(numbers: Iterable[int]) -> dict[int, Outcome]:
            tasks = [Task(samples[i][0], i, stream_from(samples[i][1].rng)) for i in numbers]
            outcomes = {}
            for task, outcome in perform(tasks):
                self._target.verify_files()
                if isinstance(outcome, Exception):
                    outcome.add_note("In a run that was done again to check the checkpoint.")
                    raise outcome
                outcomes[task.number] = outcome
            return outcomes

        for i, outcome in redone(range(len(samples))).items():
            index, stored, lineage = samples[i]
            plan = self._plans[index]
            if not is_same_run(outcome, stored, plan, self._target):
                is_ours = not users_functions(plan)  # our own code always repeats a run
                if is_ours or is_same_run(outcome, redone([i])[i], plan, self._target):
                    raise self._refuse(
                        f"it differs in the method or the stop of {plan.label}, since a stored run "
                        f"at rank {plan.rank} now ends otherwise. Your code or pynmfr has changed"
                    )
                warn(
                    f"Runs of {plan.label} cannot be repeated, so only the code of your functions "
                    "was compared with the checkpoint's. Draw random numbers with runif or rnorm."
                )
            self._lineages[plan.label].append(lineage)

    def read(self, plan: Plan, number: int) -> Outcome | None:
        """Return a run if it is there, and is this code's. Run 0 is that of a call with one run."""
        found = self._load(plan, path) if (path := self._path(plan, number)).exists() else None
        return found[0] if found and found[1] in self._lineages[plan.label] else None

    def write(self, plan: Plan, number: int, outcome: Outcome) -> None:
        """Save a finished run."""
        run: dict[str, Any] = outcome._asdict()
        run |= {"call": self._call, "lineage": self._lineages[plan.label][-1]}
        model = run.pop("model")
        slots = {name: getattr(model, name) for name in (*model.slots, "misc")}
        try:
            save(run | {"W": model.w, "H": model.h, "slots": slots}, self._path(plan, number))
        except NMFValueError as error:
            raise NMFValueError(
                f"{error} The runs saved so far are safe, and the same call carries on from them."
            ) from error
