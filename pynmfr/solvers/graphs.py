"""The argument `graph`: a weight for each pair of samples, checked and in the order of V."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pynmfr.common.arguments import suggestion
from pynmfr.data.labels import Names, label_at
from pynmfr.data.table import as_table, is_anndata, unusable
from pynmfr.errors import NMFTypeError, NMFValueError

_ROUNDING = 1e-5  # of a weight that was computed in single precision, or printed with six digits


def in_obsp(key: str, obsp: Mapping[str, Any]) -> Any:
    if key not in list(obsp):
        raise NMFValueError(f"graph is {key!r}, which is not in .obsp. {suggestion(key, obsp)}")
    return obsp[key]


def graph_by_name(graph: Any, x: Any) -> Any:
    """Return the matrix that `graph` names in the `obsp` of an AnnData, or else `graph` itself."""
    if not isinstance(graph, str):
        return graph
    if not is_anndata(x):
        raise NMFTypeError(
            f"graph is {graph!r}, but only an AnnData has graphs by name, in its obsp. "
            "Pass the matrix itself."
        )
    return in_obsp(graph, x.obsp)


def paired_graph(graph: Any, count: int, samples: Names) -> Any:
    """Return the graph as a CSR array in the order of the samples, with an empty diagonal."""
    from scipy.sparse import csr_array, triu  # slow to import

    table = as_table(graph_by_name(graph, None), "graph")
    for axis in 0, 1:
        table = table.in_order(axis, "samples", samples, extra=True)
    # Where the samples have no labels, the graph's two sides must still agree with each other.
    table = table.in_order(1, "rows of graph", table.rows)
    if table.shape != (count, count):
        raise NMFValueError(
            f"graph must have a row and a column for each of the {count} samples. "
            "Its shape is {} x {}.".format(*table.shape)
        )
    A = csr_array(table.cells if table.is_sparse else table.numbers(), dtype=float)
    names = samples if table.rows is None else table.rows
    edges = A.tocoo()
    for at in np.flatnonzero(unusable(edges.data, signed=False)):
        i, j = (label_at(names, side[at]) for side in edges.coords)
        raise NMFValueError(
            f"graph is {edges.data[at]:g} between the samples {i} and {j}. Its weights must be "
            "finite and not negative: large for close neighbours, and 0 for all other pairs."
        )
    for i, j in zip(*(abs(A - A.T) > _ROUNDING * A).nonzero(), strict=True):
        raise NMFValueError(
            f"graph is not symmetric: it is {A[i, j]:g} from the sample {label_at(names, i)} to "
            f"{label_at(names, j)}, and {A[j, i]:g} back. Pass (A + A.T) / 2 in place of A."
        )
    upper = triu(A, 1)
    return csr_array(upper + upper.T)
