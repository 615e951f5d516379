"""What `rank`, `seed`, `rng` and `model` say about where a run starts."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pynmfr.common.arguments import is_number, whole_number
from pynmfr.common.memory import require_memory
from pynmfr.data.labels import preferred
from pynmfr.data.table import as_table
from pynmfr.engine.fingerprint import is_users
from pynmfr.engine.options import SETTINGS
from pynmfr.errors import NMFTypeError, NMFValueError, warn
from pynmfr.models.factory import MAX_RANK, is_matrix, model_class, nmfModel
from pynmfr.models.standard import AXES, NMF, NMFstd
from pynmfr.models.term_accessors import nterms
from pynmfr.models.variants import NMFOffset
from pynmfr.rbase.generators import Stream, stream_from
from pynmfr.rbase.random import current_stream, drawing_from, reserving
from pynmfr.results.accessors import Fit
from pynmfr.results.states import getRNG
from pynmfr.starts.registry import NMFSeed, nmfSeed
from pynmfr.target.target import Target, require_shapes

# A run holds about so many copies of its model: the start, the working factors and the result.
COPIES_IN_A_RUN = 5


@dataclass(frozen=True)
class Seeding:
    """The `seed` and `rng` of a call."""

    method: NMFSeed
    stream: Stream  # the global generator itself, unless the call gave a seed
    arguments: dict[str, Any] = field(default_factory=dict)
    model: NMFstd | None = None
    is_global: bool = False
    of_runs: tuple[Stream, ...] = ()  # if the call gave a state for each run

    @contextmanager
    def reserved(self) -> Iterator[Stream]:
        """Provide the stream for this call alone. As in R, an error takes back the draws."""
        with reserving(self.stream) if self.is_global else nullcontext(self.stream) as stream:
            before = stream.state
            try:
                yield stream
            except Exception:
                stream.restore(before)
                raise


def random_seeding(state: Any, name: str) -> Seeding:
    """Read a seed or a state of the generator, a list of these for the runs, or None."""
    if state is None:
        return Seeding(nmfSeed("random"), current_stream(), is_global=True)
    if isinstance(state, list | tuple) and is_matrix(state):
        streams = tuple(stream_from(each[0] if len(each) == 1 else each, name) for each in state)
        return Seeding(nmfSeed("random"), streams[0], of_runs=streams)
    return Seeding(nmfSeed("random"), stream_from(state, name))


def read_seed(seed: Any, rng: Any) -> Seeding:
    """Sort out the many things that `seed` can be."""
    listed = isinstance(seed, list | tuple) and len(seed) > 0
    listed = listed and not (is_number(seed[0]) or is_matrix(seed))
    if is_number(seed) or (isinstance(seed, list | tuple | range | np.ndarray) and not listed):
        if rng is not None:
            warn("seed is a number, so it seeds the generator and rng is not used.")
        return random_seeding(seed, "seed")
    seeding = random_seeding(getRNG(rng) if isinstance(rng, Fit) else rng, "rng")
    if isinstance(seed, NMF):
        return replace(seeding, model=seed.fit)
    arguments = {}
    if listed and all(isinstance(more, Mapping) for more in seed[1:]):
        seed, arguments = seed[0], {k: v for more in seed[1:] for k, v in more.items()}
    elif isinstance(seed, Mapping):
        arguments = dict(seed)
        seed = arguments.pop("method", None)
    seed = SETTINGS["default_seed"] if seed is None else seed
    if callable(seed):
        seed = NMFSeed(getattr(seed, "__name__", "function"), seed)
    if not isinstance(seed, NMFSeed | str):
        raise NMFTypeError(f"seed must be a number, a name, a function or a model, not {seed!r}.")
    method = seed if isinstance(seed, NMFSeed) else nmfSeed(seed)
    method.check(arguments)
    return replace(seeding, method=method, arguments=arguments)


def given_model(rank: Any, seeding: Seeding) -> NMFstd | None:
    """Return the model that was passed as `rank` or as `seed`, if any."""
    return rank.fit if isinstance(rank, NMF) else seeding.model


def read_model(model: Any) -> tuple[type[NMFstd] | None, dict[str, Any]]:
    """Split `model` into the class that it names, if any, and the arguments for `nmfModel`."""
    if isinstance(model, NMF):
        return type(model.fit), {}
    slots: dict[str, Any] = {}
    for part in model if isinstance(model, list | tuple) else [model]:
        unnamed = "rank" if is_number(part) else "model"
        slots |= part if isinstance(part, Mapping) else {unnamed: part}
    name = slots.pop("model", None)
    return None if name is None else model_class(name), slots


def wanted_class(rank: Any, seeding: Seeding, model: Any) -> type[NMFstd] | None:
    """Return the class of a ready-made start. It chooses the algorithm, which `model` does not."""
    given, (cls, _) = given_model(rank, seeding), read_model(model)
    if given and cls and cls is not type(given):
        raise NMFTypeError(
            f"model is {cls.__name__!r}, but the start is an {type(given).__name__}."
        )
    return type(given) if given else None


def template(model: NMF, seeding: Seeding) -> NMFstd:
    """Return a copy whose free factors are left for the seeding method, unless that is "none"."""
    result = model.fit.copy()
    if seeding.method.name != "none":
        result.W = result.H = np.nan
    return result


class Start:
    """A model of the target's shape, of which a seeding method fills what is not known."""

    def __init__(
        self,
        target: Target,
        rank: Any,
        seeding: Seeding,
        cls: type[NMFstd],
        slots: dict[str, Any],
        needed: tuple[str, ...] = ("W", "H"),
    ) -> None:
        self.seeding, self.slots, self.name = seeding, slots, "NMF"
        if given := given_model(rank, seeding):
            if slots:
                raise NMFTypeError(
                    f"{next(iter(slots))} belongs to the model, and the start is a ready-made "
                    "model. Set it there."
                )
            if is_number(rank) and rank not in (given.shape[2], given.shape[2] - nterms(given)):
                warn(f"The start has the rank {given.shape[2]}, so rank={rank} is not used.")
            self.template = given.following(
                "the start", target.features, target.samples, as_in_r=True
            ).copy()
        elif is_matrix(rank):
            shape, n = as_table(rank, "rank").shape, target.shape[0]
            factor = "W" if shape[0] == n else "H"
            if factor == "H":
                require_shapes("x", target.shape, np.empty((n, shape[0])), np.empty(shape))
            as_it_is: dict[str, Any] = {"force_dim": False, "use_names": False, factor: rank}
            self.template = nmfModel(None, target.table, model=cls, **slots | as_it_is)
        else:
            has_terms = any(
                slots.get(name) is not None and len(slots[name]) for name in ("bterms", "cterms")
            )
            if rank is None and not has_terms:
                raise NMFTypeError("nmf needs a rank, or a model to start from.")
            count = whole_number(0 if rank is None else rank, "rank", int(not has_terms), MAX_RANK)
            size, what = 8 * count * sum(target.shape), f"A model of rank {count:,}"
            require_memory(size, what, "Choose a lower rank.", copies=1 + COPIES_IN_A_RUN)
            self.template = nmfModel(count, target.table, model=cls, **slots)
            self.name = seeding.method.name
        self._complete_shape(target)
        self.labels = {  # for the result: the model's, else V's
            name: preferred(getattr(self.template, name), getattr(target, name, None))
            for name in AXES
        }
        self.given = self.template if self.name == "NMF" else None  # a checkpoint compares it
        self.template = self.template.unlabelled()
        self.template.withheld = (
            preferred(target.features, self.labels["features"]),
            preferred(target.samples, self.labels["samples"]),
            self.labels["components"],
        )
        self.known = self._known_factors() if self.name in ("NMF", "none") else ()
        if not self.known and self.name == "NMF":
            self.name = seeding.method.name
        if not self.known and self.name == "none":
            raise NMFValueError('The seed "none" needs W or H, as in model={"W": w, "H": h}.')
        self.is_enough = set(needed) <= set(self.known)
        # A method that reads one factor solves for the other exactly, whatever the start's signs.
        self.any_signs = len(needed) == 1
        self._warn_of_unused_parts()

    def _warn_of_unused_parts(self) -> None:
        method = self.seeding.method
        if len(self.known) == 2 and method.name not in ("none", "random", SETTINGS["default_seed"]):
            warn(f"The start has both factors, so the seeding method {method.name!r} is not used.")
        elif not self.known and not is_users(method.method) and self._known_factors():
            warn(
                f'The seed {method.name!r} overwrites W and H. To start from them, use seed="none".'
            )

    def _complete_shape(self, target: Target) -> None:
        model, (n, p) = self.template, target.shape
        rank = model.shape[2]
        if not len(model.w):
            model.W = np.full((n, rank), np.nan)
        if not model.shape[1]:
            model.H = np.full((rank, p), np.nan)
        require_shapes("x", target.shape, model.w, model.h)

    def _known_factors(self) -> tuple[str, ...]:
        model = self.template
        free = {"W": model.w[:, model.free("W")], "H": model.h[model.free("H")]}
        return tuple(name for name, values in free.items() if not np.isnan(values).all())

    def draw(self, target: Target, signed: bool) -> NMFstd:
        """Return the model that one run starts from."""
        model = self.template.copy()
        if len(self.known) < 2:
            # R draws nothing for a factor that the algorithm never reads.
            with drawing_from(current_stream().copy()) if self.is_enough else nullcontext():
                model = self.seeding.method.fill(model, target, self.seeding.arguments)
            model = model.in_place_of(self.template, "A seeding method")
        for name in self.known:
            model.assign(getattr(self.template, name), name)
        if self.known and isinstance(model, NMFOffset):
            model.offset = getattr(self.template, "offset", None)
        self.labelled(model).check("the start", signed or self.any_signs)
        return model

    def labelled(self, model: NMFstd) -> NMFstd:
        """Return `model` with the labels that were taken off."""
        model = model.following("the returned model", *self.template.withheld, as_in_r=True)
        result = model.with_factors(model.w, model.h)
        vars(result).update(self.labels)
        vars(result).pop("withheld", None)
        return result
