"""What `rank`, `seed`, `rng` and `model` say about where a run starts."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pynmfr.common.arguments import is_number, whole_number
from pynmfr.common.memory import require_memory
from pynmfr.data.labels import preferred
from pynmfr.data.table import as_table
from pynmfr.engine.options import SETTINGS
from pynmfr.errors import NMFTypeError, NMFValueError, warn
from pynmfr.models.factory import MAX_RANK, is_matrix, model_class, nmfModel
from pynmfr.models.standard import AXES, NMF, NMFstd
from pynmfr.models.variants import NMFOffset
from pynmfr.rbase.generators import Stream, stream_from
from pynmfr.rbase.random import current_stream, reserving
from pynmfr.results.accessors import Fit, getRNG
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

    def reserved(self) -> AbstractContextManager[Stream]:
        """Provide the stream for this call alone. Only the global one can have other users."""
        return reserving(self.stream) if self.is_global else nullcontext(self.stream)


def read_seed(seed: Any, rng: Any) -> Seeding:
    """Sort out the many things that `seed` can be."""
    listed = isinstance(seed, list | tuple) and len(seed) > 0 and not is_number(seed[0])
    if is_number(seed) or (isinstance(seed, list | tuple | range | np.ndarray) and not listed):
        if rng is not None:
            warn("seed is a number, so it seeds the generator and rng is not used.")
        return Seeding(nmfSeed("random"), stream_from(seed))
    rng = getRNG(rng) if isinstance(rng, Fit) else rng
    stream = current_stream() if rng is None else stream_from(rng, "rng")
    if isinstance(seed, NMF):
        return Seeding(nmfSeed("random"), stream, model=seed.fit, is_global=rng is None)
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
    return Seeding(method, stream, arguments, is_global=rng is None)


def given_model(rank: Any, seeding: Seeding) -> NMFstd | None:
    """Return the model that was passed as `rank` or as `seed`, if any."""
    return rank.fit if isinstance(rank, NMF) else seeding.model


def wanted_class(rank: Any, seeding: Seeding, model: Any) -> type[NMFstd] | None:
    """Return the class of model that the call asks for, if it asks for one."""
    name = model.get("model") if isinstance(model, Mapping) else model
    cls = None if name is None else model_class(name)
    if (given := given_model(rank, seeding)) and cls not in (None, type(given)):
        raise NMFTypeError(f"model is {name!r}, but the start is an {type(given).__name__}.")
    return type(given) if given else cls


class Start:
    """A model of the target's shape, of which a seeding method fills what is not known."""

    def __init__(
        self, target: Target, rank: Any, seeding: Seeding, cls: type[NMFstd], slots: dict[str, Any]
    ) -> None:
        self.seeding, self.slots, self.name = seeding, slots, "NMF"
        if given := given_model(rank, seeding):
            if slots:
                raise NMFTypeError(
                    f"{next(iter(slots))} belongs to the model, and the start is a ready-made "
                    "model. Set it there."
                )
            self.template = given.following("the start", target.features, target.samples).copy()
        elif is_matrix(rank):
            shape, n = as_table(rank, "rank").shape, target.shape[0]
            factor = "W" if shape[0] == n else "H"
            if factor == "H":
                require_shapes("x", target.shape, np.empty((n, shape[0])), np.empty(shape))
            as_it_is: dict[str, Any] = {"force_dim": False, "use_names": False, factor: rank}
            self.template = nmfModel(None, target.table, model=cls, **slots | as_it_is)
        elif rank is None:
            raise NMFTypeError("nmf needs a rank, or a model to start from.")
        else:
            count = whole_number(rank, "rank", 1, MAX_RANK)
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
            model = self.seeding.method.fill(model, target, self.seeding.arguments)
            model = model.in_place_of(self.template, "A seeding method")
        for name in self.known:
            model.assign(getattr(self.template, name), name)
        if self.known and isinstance(model, NMFOffset):
            model.offset = getattr(self.template, "offset", None)
        self.labelled(model).check("the start", signed)
        return model

    def labelled(self, model: NMFstd) -> NMFstd:
        """Return `model` with the labels that were taken off."""
        model = model.following("the returned model", *self.template.withheld)
        result = model.with_factors(model.w, model.h)
        vars(result).update(self.labels)
        vars(result).pop("withheld", None)
        return result
