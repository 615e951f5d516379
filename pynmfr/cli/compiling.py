"""Filling the cache of machine code, by making small calls of every kind."""

import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

import pynmfr as p
from pynmfr.common.arguments import whole_number
from pynmfr.errors import NMFValueError
from pynmfr.kernels.jit.machine import cache_folder
from pynmfr.models.factory import MAX_RANK
from pynmfr.ranks.methods import PILOT_RANK
from pynmfr.rbase.extended import row_means
from pynmfr.solvers.solver import MISSING, SPARSE

_REQUIRED: dict[str, Any] = {
    "ls-nmf": {"weight": 1},
    "pe-nmf": {"alpha": 0.01, "beta": 0.01},
    "beta": {"beta": 0.5},
}
# Only the products with V are compiled for each rank, and between them these methods form all.
_WITH_EVERY_PRODUCT = "brunet", "lee", "ls-nmf", "negbin", "beta"


def _arguments(method: str) -> dict[str, Any]:
    # Some steps, such as the checks for convergence, come only every tenth iteration.
    return {"seed": 1, "maxIter": 12, **_REQUIRED.get(method, {})}


def _require_writable(folder: Path) -> None:
    """The cache itself ignores a failed write, which for a fit costs only time."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(bytes(2**16))
    except OSError as error:
        raise NMFValueError(
            f"Cannot write machine code in {folder}: {error.strerror}. "
            "Set PYNMFR_CACHE to a folder that can be written."
        ) from error


def _targets(V: Any) -> Iterator[tuple[Any, set[str]]]:
    """Yield V in each storage, tall and wide, with what a method must support to fit it."""
    with_missing = V.copy()
    with_missing[0, 0] = np.nan
    for cells, needs in (V, set()), (with_missing, {MISSING}):
        for matrix in cells, cells.T:
            yield matrix, needs
            yield csr_array(matrix), needs | {SPARSE}


def _fit(method: str, V: Any, rank: Any, **arguments: Any) -> Any:
    if method == "siNMF":
        V, arguments["data"] = "V ~ group", {"V": V, "group": np.arange(V.shape[1]) % 2 == 0}
    return p.nmf(V, rank, method, **_arguments(method), **arguments)


def _use_methods(V: Any, ranks: list[int]) -> None:
    for method, (target, needs) in product(p.nmfAlgorithm(), _targets(V)):
        strategy, na_rm = p.getNMFMethod(method), MISSING in needs
        if strategy.solver is None or not needs <= strategy.supports:
            continue
        own_ranks = ranks if method in _WITH_EVERY_PRODUCT else ranks[:1]
        for rank, dtype in product(own_ranks, ("float32", "float64")):
            fit = _fit(method, target, rank, na_rm=na_rm, dtype=dtype)
            p.summary(fit, target=target)
            if method != "siNMF":  # new samples have no group
                p.project(fit, target, na_rm=na_rm)
        if "robust" in strategy.parameters:
            p.project(_fit(method, target, 2, na_rm=na_rm, robust=True), target)
        if "graph" in strategy.parameters:
            graph = np.ones((target.shape[1],) * 2)
            own = {"graph": graph, "smoothness": 0.01, "sum_to_one": True}
            p.project(_fit(method, target, ranks[0], na_rm=na_rm, **own), target, graph=graph)
        if method == "brunet":  # a start with zeros is checked for cells that it cannot fit
            p.nmf(target, ranks[0], method, "nndsvd", maxIter=1, na_rm=na_rm)
        if MISSING in strategy.supports:
            p.nmfCrossValidate(
                target, ranks[:1], method, repeats=1, na_rm=na_rm, **_arguments(method)
            )


def _use_number_types(V: Any, rank: int) -> None:
    """A target is copied in by code that depends on its layout and on its types of number."""
    for matrix, dtype in product((V, V.T), ("float64", "float32", "int64", "int32")):
        cells = matrix.astype(dtype, "C")
        long_indices = csr_array(cells)
        long_indices.indices = long_indices.indices.astype(np.int64)
        long_indices.indptr = long_indices.indptr.astype(np.int64)
        targets = cells, np.asfortranarray(cells), csr_array(cells), long_indices
        for target, precision in product(targets, ("float32", "float64")):
            _fit("brunet", target, rank, dtype=precision)


def _use_single_updates(V: Any, rank: int) -> None:
    W, H = np.ones((V.shape[0], rank)), np.ones((rank, V.shape[1]))
    offset = np.ones(len(W))
    p.nmf_update_KL_h(V, W, H)
    p.nmf_update_KL_w(V, W, H)
    p.nmf_update_euclidean_h(V, W, H)
    p.nmf_update_euclidean_w(V, W, H)
    p.nmf_update_euclidean_offset_h(V, W, H, offset)
    p.nmf_update_euclidean_offset_w(V, W, H, offset)
    p.nmf_update_brunet(10, V, p.NMFstd(W, H))
    p.nmf_update_lee(10, V, p.NMFstd(W, H))
    p.nmf_update_ns(10, V, p.NMFns(W, H))
    p.nmf_update_offset(10, V, p.NMFOffset(W, H, offset))
    p.afhals(V @ H.T, H @ H.T, W)


def fill_cache(ranks: list[int]) -> Path:
    """Compile what usual calls need at these ranks, and return the folder of the cache."""
    ranks = sorted({whole_number(rank, "--ranks", 1, MAX_RANK) for rank in ranks})
    _require_writable(folder := cache_folder())
    draw: Any = partial(np.random.default_rng(0).negative_binomial, 2, 0.1)
    small, large = 1.0 + draw((max(ranks) + 20, max(ranks) + 10)), 1.0 + draw((2000, 200))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", p.NMFWarning)  # so few iterations converge to nothing
        _use_methods(small, ranks)
        for rank, (V, needs) in product(ranks, _targets(small)):
            if MISSING not in needs:
                _use_single_updates(V, rank)
                p.nmfExtract(V, [rank], nrun=2, repeats=1, **_arguments("negbin"))
        for rank, V in product(range(1, PILOT_RANK + 1), (small, small.T)):
            _fit("negbin", V, rank, size=1)  # as for the pilot that estimates the size
        for V, needs in _targets(large):  # large enough for two threads to share one run
            _fit("brunet", V, ranks[-1], na_rm=MISSING in needs, pbackend=2)
        survey = p.nmfEstimateRank(small, ranks, nrun=4, pbackend=2, **_arguments("brunet"))
        p.consensushc(survey.fit[ranks[0]], "complete")  # the linkage of the heatmaps
        row_means(small)  # by which they order a tree
        _use_number_types(small, ranks[0])
        for nrun in 1, 2:  # a restart of snmf draws from the generator of its run
            _fit("snmf/r", small, ranks[-1], nrun=nrun, beta=1e4)
        p.fcnnls(small, p.randomize(small))
        p.nmfAttribute(draw((9, 4)), draw((9, 3)), seed=1)
    _require_writable(folder)  # the disk may have filled up meanwhile
    return folder
