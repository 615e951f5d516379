"""R's answer on disk: JSON, which keeps every double exactly and holds no code."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from pynmfr.common.files import write_atomically
from pynmfr.errors import NMFValueError
from pynmfr.parity.answers import Answer
from pynmfr.parity.request import Request

KIND, FORMAT = "pynmfr parity record", 1
_OPENING = json.dumps({"kind": KIND}).encode()[:-1]


def write_record(path: str | os.PathLike[str], request: Request, answer: Answer) -> None:
    """Save R's answer with the fingerprint of the call that gave it."""
    contents = {
        "kind": KIND,
        "format": FORMAT,
        "call": request.fingerprint(),
        "versions": answer.versions,
        "iterations": answer.iterations,
        "seconds": answer.seconds,
        "values": {name: values.tolist() for name, values in answer.values.items()},
    }
    write_atomically(path, json.dumps(contents).encode() + b"\n")


def read_record(path: str | os.PathLike[str], request: Request) -> Answer:
    """Return R's saved answer, if it is the answer to `request`."""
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
        answer = Answer(
            {name: str(contents["versions"][name]) for name in ("R", "NMF")},
            int(contents["iterations"]),
            float(contents["seconds"]),
            {name: np.array(cells, np.float64) for name, cells in contents["values"].items()},
        )
    except NMFValueError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise NMFValueError(f"{shown} is truncated or damaged. Record it again.") from error
    asked = request.fingerprint()
    if call.get("V") != asked["V"]:
        raise NMFValueError(f"{shown} was recorded from other data than this V.")
    if changed := [
        f"{name} was {call.get(name)!r} and is now {asked.get(name)!r}"
        for name in sorted(call.keys() | asked.keys())
        if call.get(name) != asked.get(name)
    ]:
        raise NMFValueError(f"{shown} was recorded with other arguments: {'; '.join(changed)}.")
    return answer
