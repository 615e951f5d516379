"""The flags that several commands share, and how their text is read."""

import ast
import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cyclopts import Parameter

from pynmfr.common.arguments import keywords, refuse_unknown
from pynmfr.common.extras import needs_extra
from pynmfr.data.labels import label_at, listed
from pynmfr.data.selection import fitted_layer, layer_meant
from pynmfr.data.table import Table, if_scaled, open_table
from pynmfr.errors import NMFValueError, holding_warnings, warn
from pynmfr.io.matrices import format_of, read_matrix
from pynmfr.io.single_cell import layers_in
from pynmfr.solvers.graphs import in_obsp

_NOT_FOR_SET = {"x", "V", "rank", "ranks", "known", "method", "record", "against", "tolerance"}
_NAMES_OF_FLAGS = {"maxIter": "max_iter", "pbackend": "cores"}
_NAMES_FOR_READ = {"layer": "name", "backed": "backed"}
_OF_COLUMNS = ("row_names", "drop", "keep", "columns", "na_values")
_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ADVICE = re.compile(
    rf"(?:(?<=[Pp]ass)|(?<=with)|(?<=\bor)|,)\ (?P<name>\w+)="
    rf"(?P<value>{_STRING}|\[(?:{_STRING}|[\d, ])*\]|True|False|\d+)?|(?<!\w)(?:{_STRING})"
)
# Quoted text is the user's own. The names that can stand without a value are no English words.
_ARGUMENT = re.compile(
    r"""(?<!\w)'[^']*'
    | (?<![\w/.-])(?<!--read\ )(?<!--set\ )
      (?P<name>\w+(?==) | (?:na_rm|sum_to_one|maxIter|nrun|pbackend)(?![\w/]|\.\w))
      (?:=(?P<value>"[^"]*"|'[^']*'|\w*))?""",
    re.VERBOSE,
)


def _assignments(pairs: list[str], flag: str) -> dict[str, Any]:
    """Read NAME=VALUE pairs; a value is a number or the like if it reads as one, and else text."""
    values: dict[str, Any] = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise NMFValueError(f"{flag} takes NAME=VALUE, not {pair!r}.")
        try:
            values[name] = ast.literal_eval({"TRUE": "True", "FALSE": "False"}.get(text, text))
        except (ValueError, SyntaxError):
            values[name] = text
    return values


def _as_typed(advice: str, flag: str) -> str:
    """Spell the reader's advice as it is typed on the command line."""

    def typed(match: re.Match[str]) -> str:
        if not (name := match["name"]):
            return match[0]
        value = ast.literal_eval(match["value"] or "''")
        values = value if isinstance(value, list) else [value]
        if flag != "--read" or name not in _OF_COLUMNS or not all(type(x) is str for x in values):
            return f" {flag} {shlex.quote(name + '=' + (match['value'] or ''))}"
        own = f" --{name.replace('_', '-')}"  # the main input has a flag for it
        return "".join(
            own + f"{'=' if x[0] == '-' else ' '}{shlex.quote(x)}" if x else own for x in values
        )

    return _ADVICE.sub(typed, re.sub(r" annotated=True .*", "", advice))


def with_flags(message: str, flags: Collection[str]) -> str:
    """Spell the Python arguments that a message names as the `flags` of a command."""

    def spelt(match: re.Match[str]) -> str:
        name, value = _NAMES_OF_FLAGS.get(match["name"], match["name"]), match["value"] or ""
        word = shlex.quote(value.strip("\"'")) if value else ""
        if name in _NAMES_FOR_READ and "read" in flags:
            return f"--read {_NAMES_FOR_READ[name]}={word}"
        if name not in flags:
            return match[0]
        return f"--{name.replace('_', '-')} {'' if value == 'True' else word}".rstrip()

    without_calls = re.sub(r"\b(?:nmf\(\.\.\.|read_matrix\(path), (\w+=\w+)\)", r"\1", message)
    return _ARGUMENT.sub(spelt, without_calls)


@Parameter(name="*", group="Input")
@dataclass
class Input:
    """How to read the matrix.

    Parameters
    ----------
    transpose
        The file has samples in rows.
    columns
        The samples: a pattern such as 'LFQ intensity *', or a title. It can be repeated.
    na_values
        A word or a number that marks a missing cell. It can be repeated.
    row_names
        The title of the column that names the rows. Repeat it to join several.
    drop
        The title of a column that is no sample. It can be repeated.
    keep
        The title of a sample that would be set aside as a description. It can be repeated.
    read
        Settle how to read the file, as in --read header=True. The names are header,
        row_names, sep, decimal, skip, encoding, name and backed. It can be repeated.
    """

    transpose: bool = False
    columns: list[str] = field(default_factory=list)
    na_values: list[str] = field(default_factory=list)
    row_names: list[str] = field(default_factory=list)
    drop: list[str] = field(default_factory=list)
    keep: list[str] = field(default_factory=list)
    read: list[str] = field(default_factory=list)

    def table(self, file: Path, flag: str = "--read", fitted: Mapping[str, Any] = {}) -> Table:
        """Read the file: by default at the layer of a fit with the parameters `fitted`."""
        arguments = _assignments(self.read, flag)
        refuse_unknown(arguments, keywords(read_matrix, 1), f"name after {flag}")
        if "layer" in fitted and "name" not in arguments and (names := layers_in(file)) is not None:
            arguments["name"] = fitted_layer(
                fitted, names, str(file), f"--read name={_main_matrix(file)}"
            )
        arguments |= {name: getattr(self, name) for name in _OF_COLUMNS if getattr(self, name)}
        if _has_titles(file):
            arguments["annotated"] = True  # so as to name the columns that are set aside
        try:
            with holding_warnings() as notes:
                found = open_table(read := read_matrix(file, **arguments), str(file))
        except NMFValueError as error:
            raise NMFValueError(_as_typed(str(error), flag)) from error
        for note in notes:
            warn(_as_typed(note, flag))
        # Items without names are numbered from 1, as the file's own lines are.
        rows, columns = (
            pd.RangeIndex(1, count + 1) if isinstance(names, pd.RangeIndex | None) else names
            for names, count in zip((found.rows, found.columns), found.shape, strict=True)
        )
        sides = (found.cells.T, columns, rows) if self.transpose else (found.cells, rows, columns)
        table = Table(found.name, *sides)
        print(_account(table, found.rows, getattr(read, "fData", None)))
        return _with_layer(table, file, arguments.get("name"))


def _has_titles(file: Path) -> bool:
    return "columns" in format_of(file)[1]


def _account(table: Table, rows: Any, described: Any) -> str:
    """Say in one line what was read, and which columns of the file were set aside."""
    sides = (
        f"{count:,} {what}{'s' * (count != 1)} ({label_at(names, 0)} to {label_at(names, -1)})"
        for count, what, names in zip(
            table.shape, ("feature", "sample"), (table.rows, table.columns), strict=True
        )
    )
    labels = str(getattr(rows, "name", "")).split(":")
    aside = [] if described is None else [title for title in described if title not in labels]
    rest = f"; set aside {listed(pd.Index(aside), range(len(aside)))}" if aside else ""
    return f"Read {' by '.join(sides)} from {table.name}{rest}."


def _main_matrix(file: Path) -> str:
    return "matrix" if file.suffix.lower() == ".loom" else "X"


def _with_layer(table: Table, file: Path, name: str | None) -> Table:
    """Note which layer of a file was read, for a fit to remember, and which others there are."""
    if (names := layers_in(file)) is None:
        return table
    layer = layer_meant("X" if name == _main_matrix(file) else name, names)
    return replace(
        table,
        selection={} if layer is None else {"layer": layer},
        if_negative=if_scaled(other for other in names if other != layer),
    )


@Parameter(name="*", group="Input")
@dataclass
class Beside:
    """What else is known about the cells and the samples.

    Parameters
    ----------
    weight
        A file with a weight for each cell, laid out as the data are. It is for the methods hals,
        poisson, negbin, beta and semi.
    uncertainty
        Or one with each cell's uncertainty u, which gives it the weight 1/u**2.
    graph
        A file with a symmetric matrix of weights between samples, or a key of the obsp of an h5ad
        file. Neighbours get like coefficients. It is for hals, poisson, negbin and beta.
    """

    weight: Path | None = None
    uncertainty: Path | None = None
    graph: str | None = None

    def arguments(self, file: Path, source: Input) -> dict[str, Any]:
        """Read the files, for data that `source` reads from `file`."""
        if self.weight and self.uncertainty:
            raise NMFValueError("Give --weight or --uncertainty, not both.")
        arguments: dict[str, Any] = {}
        if path := self.weight or self.uncertainty:
            # Pairing by label passes over further columns, and a layer's name is the data's own.
            of_text = [pair for pair in source.read if not pair.startswith(("name=", "backed="))]
            columns = source.columns or ["*"] * _has_titles(path)
            table = replace(source, columns=columns, drop=[], read=of_text).table(path)
            arguments["weight"] = _weights_of(table) if self.uncertainty else table
        if self.graph is not None:
            arguments["graph"] = _graph(self.graph, file)
        return arguments


def _weights_of(uncertainties: Table) -> Table:
    """A NaN stays one, since a missing cell needs no uncertainty."""
    values = uncertainties.loaded().numbers()
    for i, j in np.argwhere(values <= 0):
        raise NMFValueError(
            f"{uncertainties.name} has {values[i, j]:g} at {uncertainties.cell(i, j)}. An "
            "uncertainty must be above zero: give a large one to a cell that should not count."
        )
    return replace(uncertainties, cells=values**-2)


def _graph(name: str, file: Path) -> Any:
    if Path(name).is_file() or file.suffix.lower() != ".h5ad":
        return Input().table(Path(name))
    with needs_extra():
        import h5py
        from anndata.io import read_elem
    with h5py.File(file, "r") as store:
        return read_elem(in_obsp(name, store.get("obsp", {})))


@Parameter(name="*", group="Fit")
@dataclass
class Fitting:
    """How to fit it.

    Parameters
    ----------
    method
        The algorithm: brunet, KL, lee, Frobenius, offset, nsNMF, hals, poisson, negbin, beta, ...
        The default is brunet, except that extract chooses one to suit the data.
    seed
        The same seed gives the same result, here and in R.
    start
        How to start, in place of at random: spa, for the purest samples, or nndsvd, ...
    sum_to_one
        Make each sample's coefficients shares. This and the next two are for hals, poisson, negbin
        and beta.
    volume
        Of the fits that are about as good, take the one whose components span the least volume.
        Its strength is found, unless given as in --set volume=0.1.
    smoothness
        How strongly --graph smooths. By default it is found from the data.
    max_iter
        The most iterations of a run.
    na_rm
        Leave missing cells out of the fit.
    cores
        How many to use; by default all cores, or OMP_NUM_THREADS. The result is the same.
    scheduler
        The address of a Dask scheduler, or its scheduler file, whose workers do the runs.
    checkpoint
        A folder for finished runs, from which the same command carries on if it is stopped.
    set
        An argument for the algorithm, as in --set theta=0.3. It can be repeated.
    """

    method: str | None = None
    seed: int = 123456
    start: str | None = None
    sum_to_one: bool = False
    volume: bool = False
    smoothness: float | None = None
    max_iter: int | None = None
    na_rm: bool = False
    cores: int | None = None
    scheduler: str | None = None
    checkpoint: Path | None = None
    set: list[str] = field(default_factory=list)

    def arguments(self, nrun: int | None, default: str | None = "brunet") -> dict[str, Any]:
        optional: dict[str, Any] = {
            "sum_to_one": self.sum_to_one or None,
            "volume": self.volume or None,
            "smoothness": self.smoothness,
            "maxIter": self.max_iter,
            "na_rm": self.na_rm or None,
            "pbackend": self.cores,
            "checkpoint": self.checkpoint,
        }
        given = {name: value for name, value in optional.items() if value is not None}
        if self.start is not None:
            given |= {"seed": self.start, "rng": self.seed}
        extra = _assignments(self.set, "--set")
        if taken := sorted(extra.keys() & _NOT_FOR_SET):
            raise NMFValueError(f"--set is for the algorithm's arguments, and {taken[0]} is none.")
        return {"method": self.method or default, "seed": self.seed, "nrun": nrun} | given | extra


@contextmanager
def connected(scheduler: str | None) -> Iterator[dict[str, Any]]:
    """Connect to a cluster, if one is named, and provide the argument that selects it."""
    if scheduler is None:
        yield {}
        return
    with needs_extra():
        from distributed import Client
    keyword = "scheduler_file" if Path(scheduler).is_file() else "address"
    with Client(**{keyword: scheduler}) as client:
        yield {"pbackend": client}


@Parameter(name="*", group="Output")
@dataclass
class Output:
    """Where to write the results.

    Parameters
    ----------
    out
        The folder for the results.
    no_plots
        Draw nothing.
    force
        Replace the results of an earlier command in that folder.
    """

    out: Path
    no_plots: bool = False
    force: bool = False


def read_ranks(text: str) -> list[int]:
    if not re.fullmatch(r"\d{1,5}([:-]\d{1,5})?(,\d{1,5}([:-]\d{1,5})?)*", text.replace(" ", "")):
        raise NMFValueError(f"--ranks reads like 2:6 or 2,4,8, not {text!r}.")
    spans = ([int(end) for end in re.split("[:-]", span)] for span in text.split(","))
    return [rank for ends in spans for rank in range(min(ends), max(ends) + 1)]


def read_samples(names: list[str], table: Table) -> list[Any]:
    """Return the labels that --sample names, which need not be text."""
    labels = {str(label): label for label in ([] if table.columns is None else table.columns)}
    if unknown := [name for name in names if name not in labels]:
        raise NMFValueError(f"--sample names {unknown[0]!r}, and {table.name} has no such sample.")
    return [labels[name] for name in names]
