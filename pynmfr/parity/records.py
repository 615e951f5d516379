"""R's answer on disk: JSON, which keeps every double exactly and holds no code."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from pynmfr.common.files import write_atomically
from pynmfr.errors import NMFValueError
from pynmfr.parity.answers import Answer, Answers, as_arrays

KIND, FORMAT = "pynmfr parity record", 1
_OPENING = json.dumps({"kind": KIND}).encode()[:-1]


def _fit_contents(answer: Answer) -> dict[str, Any]:
    values = {name: cells.tolist() for name, cells in answer.values.items()}
    # Only among several runs is there one to identify.
    rng = answer.rng if "consensus" in values else None
    return {"iterations": answer.iterations, "rng": rng, "values": values}


def _words(state: Any) -> list[int] | None:
    return None if state is None else [int(word) for word in state]


def _fit(contents: dict[str, Any]) -> Answer:
    values = as_arrays(contents["values"])
    return Answer(int(contents["iterations"]), values, _words(contents.get("rng")))


def write_record(path: str | os.PathLike[str], answers: Answers, call: dict[str, Any]) -> None:
    """Save R's answers with the fingerprint of the call that gave them, which may be empty."""
    fits = {name: _fit_contents(answer) for name, answer in answers.fits.items()}
    contents = {
        "kind": KIND,
        "format": FORMAT,
        "call": call,
        "versions": answers.versions,
        "seconds": answers.seconds,
        "rng_after": answers.rng_after,
        **fits.get("", {"fits": fits}),
    }
    write_atomically(path, json.dumps(contents).encode() + b"\n")


def read_record(path: str | os.PathLike[str], asked: dict[str, Any] | None = None) -> Answers:
    """Return R's saved answers. Given a fingerprint, refuse those to any other call."""
    shown = repr(os.fspath(path))
    try:
        text = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise NMFValueError(f"Cannot read {shown}: {error.strerror}.") from error
    contents: Any = None
    with suppress(ValueError, RecursionError):
        contents = json.loads(text)
    is_whole = isinstance(contents, dict) and contents.get("kind") == KIND
    if not is_whole and not _OPENING.startswith(text[: len(_OPENING)]):
        raise NMFValueError(f"{shown} is not a {KIND}.")
    try:
        if (number := int(contents["format"])) > FORMAT:
            raise NMFValueError(
                f"{shown} has the newer format {number}, and this pynmfr reads format {FORMAT}. "
                "Upgrade pynmfr."
            )
        call = dict(contents["call"])
        answers = Answers(
            {name: str(contents["versions"][name]) for name in ("R", "NMF")},
            float(contents["seconds"]),
            {name: _fit(fit) for name, fit in (contents.get("fits") or {"": contents}).items()},
            _words(contents.get("rng_after")),
        )
    except NMFValueError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise NMFValueError(f"{shown} is truncated or damaged. Record it again.") from error
    if asked is None or not call:
        return answers
    if call.get("V") != asked["V"]:
        raise NMFValueError(f"{shown} was recorded from other data than this V.")
    if changed := [
        f"{name} was {call.get(name)!r} and is now {asked.get(name)!r}"
        for name in sorted(call.keys() | asked.keys())
        if call.get(name) != asked.get(name)
    ]:
        raise NMFValueError(f"{shown} was recorded with other arguments: {'; '.join(changed)}.")
    return answers
