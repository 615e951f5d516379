"""Whole analyses: the truth of `nmfExtract`, and its time beside SigProfilerExtractor and cNMF.

The peers run in the Pythons that the variables SIGPROFILER_PYTHON and CNMF_PYTHON name, or in this
one. A peer that is not installed is left out. Times are processor seconds on one thread.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.optimize import linear_sum_assignment

from benchmarks import atlas, data
from benchmarks.measure import Row
from pynmfr import Extraction, basisScores, nmfExtract

_SIGNATURES = {4: "1 2 4 7a", 7: "1 2 3 5 13 17b 18", 10: "1 2 3 5 8 13 17b 18 26 30"}
# With random signatures: the rank, the tumours, the size, and how many are hypermutated.
_OTHERS = (
    (3, 30, 0, 0),
    (5, 30, 10, 0),
    (5, 60, 0, 1),
    (6, 100, 10, 2),
    (8, 100, 5, 0),
    (6, 500, 0, 0),
)
_SEEDS = 201, 202, 203
# The simulations of Liu, Wu, Jiang, Boot and Rozen (2022), the ranks to try, and mSigHdp's score.
_LIU = (
    ("sbs", "realistic", range(14, 29), 2.63),
    ("sbs", "noiseless", range(14, 29), 2.96),
    ("id", "realistic", range(7, 15), 2.91),
)

# Each script leaves its processor seconds, without its imports, in the file "seconds".
_PEER_FRAME = """
import os
{imports}
if __name__ == "__main__":
    before = sum(os.times()[:4])
    {call}
    open("seconds", "w").write(str(sum(os.times()[:4]) - before))
"""
_SIGPROFILER = {
    "python": os.environ.get("SIGPROFILER_PYTHON", sys.executable),
    "package": "SigProfilerExtractor",
    "imports": "from SigProfilerExtractor.sigpro import sigProfilerExtractor",
    "call": "sigProfilerExtractor('matrix', 'out', 'counts.tsv', minimum_signatures=6, "
    "maximum_signatures=9, nmf_replicates=10, cpu=1, make_decomposition_plots=False, "
    "stop_after_extraction=True)",
}
_CNMF = {
    "python": os.environ.get("CNMF_PYTHON", sys.executable),
    "package": "cnmf",
    "imports": "from cnmf import cNMF; import anndata, scipy.sparse as sp\n"
    "anndata.AnnData(sp.load_npz('counts.npz')).write_h5ad('counts.h5ad')\n"
    "job = cNMF('.', 'job')\n"
    "job.prepare('counts.h5ad', [10], 20, seed=14, num_highvar_genes=2000)\n"
    "sp.save_npz('own.npz', sp.csr_matrix(anndata.read_h5ad(job.paths['normalized_counts']).X))",
    "call": "job.factorize(); job.combine(); job.consensus(10, show_clustering=False)",
}


def _is_installed(peer: dict[str, str]) -> bool:
    look = f"import importlib.util as u; raise SystemExit(not u.find_spec({peer['package']!r}))"
    return not subprocess.run([peer["python"], "-c", look]).returncode


def _run_peer(peer: dict[str, str], folder: Path) -> None:
    (folder / "job.py").write_text(_PEER_FRAME.format(**peer))
    one_thread = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    command, variables = [peer["python"], "job.py"], os.environ | one_thread
    subprocess.run(command, cwd=folder, env=variables, check=True, stdout=subprocess.DEVNULL)


def _tumours(
    rank: int, seed: int, count: int, size: int, hypermutated: int = 0, named: bool = True
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return counts and signatures. All tumours hold SBS1 and SBS5, and 40% each of the others."""
    draw, cosmic = np.random.default_rng(seed), data.cosmic()
    if named:
        W = cosmic[[f"SBS{name}" for name in _SIGNATURES[rank].split()]]
    else:
        W = cosmic.sample(rank, axis=1, random_state=1000 * rank + seed)
    active = (draw.random((rank, count)) < 0.4) | W.columns.isin(["SBS1", "SBS5"])[:, None]
    mean = W.to_numpy() @ (active * draw.lognormal(np.log(700), 1, active.shape))
    mean[:, :hypermutated] *= 300
    noise = draw.gamma(size, 1 / size, mean.shape) if size else 1
    return pd.DataFrame(draw.poisson(mean * noise), W.index).add_prefix("S"), W


def _extracted(V: Any, ranks: Any, seed: int = 1, **arguments: Any) -> tuple[float, Extraction]:
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        found = nmfExtract(V, ranks, seed=seed, pbackend="seq", **arguments)
    return time.process_time() - start, found


def _paired(truth: Any, W: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return each true component's cosine to its partner, and the partner's position."""
    first, second = (np.asarray(X) / np.linalg.norm(X, axis=0) for X in (truth, W))
    rows, partners = linear_sum_assignment(cosines := first.T @ second, maximize=True)
    return cosines[rows, partners], partners


def _recovery(job: str, catalogues: list[tuple[Any, Any]]) -> Iterator[Row]:
    right, validated, worst = 0, 0, []
    for V, W in catalogues:
        rank = W.shape[1]
        found = _extracted(V, range(rank - 2, rank + 3))[1]
        right += found.best == rank
        validated += found.validation.best == rank
        worst.append(_paired(W, found.fit[rank].W)[0].min())
    yield Row(f"{job}: the true rank", right, unit=f"of {len(worst)}")
    yield Row(f"{job}: by the held-out error alone", validated, unit=f"of {len(worst)}")
    yield Row(f"{job}: mean of the worst cosines", np.mean(worst), unit="")


def _noise() -> Iterator[Any]:
    for seed in _SEEDS:
        draw = np.random.default_rng(seed)
        mean = np.outer(draw.gamma(2, 1, 96), draw.lognormal(2, 1, 100))
        yield from (draw.poisson(mean), draw.negative_binomial(5, 5 / (5 + mean)))
        yield from (draw.poisson(10, (96, 30)), draw.random((200, 50)))


def truth() -> Iterator[Row]:
    for size, noise in (0, "Poisson"), (10, "size 10"):
        catalogues = [_tumours(rank, seed, 200, size) for rank in _SIGNATURES for seed in _SEEDS]
        yield from _recovery(f"4, 7 and 10 signatures, {noise}", catalogues)
    others = [_tumours(rank, seed, *rest, False) for rank, *rest in _OTHERS for seed in _SEEDS]
    yield from _recovery("Random signatures, 30 to 500 tumours", others)
    claims = [_extracted(V, range(1, 5))[1].best > 1 for V in _noise()]
    yield Row("Pure noise: a rank above 1", sum(claims), unit=f"of {len(claims)}")
    V = data.dense("breast560_sbs96")
    best = [_extracted(V, range(8, 16), seed)[1].best for seed in range(1, 6)]
    yield Row(f"breast560, five seeds, best ranks {best}: their range", np.ptp(best), unit="")


def liu() -> Iterator[Row]:
    """Precision + recall + mean cosine, of matches at 0.9 or more, as Liu et al. score them."""
    for kind, noise, ranks, of_msighdp in _LIU:
        V, W = (data.dense(f"liu_{kind}_{part}") for part in (f"{noise}_counts", "signatures"))
        seconds, found = _extracted(V, ranks, _SEEDS[0])
        cosines = _paired(W, found.W)[0]
        right, job = cosines[cosines >= 0.9], f"{kind.upper()}, {noise}"
        score = len(right) / found.best + len(right) / W.shape[1] + right.mean()
        yield Row(f"{job}: the score", score, "mSigHdp, as published", of_msighdp, "")
        yield Row(
            f"{job}: true signatures, of {found.best} found", len(right), unit=f"of {W.shape[1]}"
        )
        yield Row(f"{job}: the time", seconds)


def _beside_sigprofiler(folder: Path) -> Iterator[Row]:
    V, W = _tumours(7, 1, 170, 20)
    V.to_csv(folder / "counts.tsv", sep="\t")
    _run_peer(peer := _SIGPROFILER, folder)
    _extracted(V, range(6, 10), nrun=2, maxIter=1)  # compiles
    seconds, found = _extracted(V, range(6, 10), nrun=10)
    job, name = "96 x 170, size 20, ranks 6 to 9, 10 runs", peer["package"]
    yield Row(job, seconds, name, float((folder / "seconds").read_text()))
    theirs = pd.read_csv(next(folder.rglob("SBS96_S7_Signatures.txt")), sep="\t", index_col=0)
    cosines = [_paired(W, each.loc[W.index])[0] for each in (found.fit[7].W, theirs)]
    for what, summary in ("worst", np.min), ("mean", np.mean):
        job = f"Its {what} cosine to the truth, at the true rank"
        yield Row(job, summary(cosines[0]), name, summary(cosines[1]), "")


def _beside_cnmf(folder: Path) -> Iterator[Row]:
    sp.save_npz(folder / "counts.npz", sp.csr_matrix(counts := data.pbmc().T))
    _run_peer(_CNMF, folder)
    V = sp.load_npz(folder / "own.npz").T
    _extracted(V, 10, nrun=2, maxIter=1)  # compiles
    seconds, found = _extracted(V, 10, nrun=20)
    yield Row("pbmc3k, rank 10, 20 runs", seconds, "cNMF", float((folder / "seconds").read_text()))
    spectra, scores = (
        pd.read_csv(next(folder.rglob(f"job.{name}.k_10*.txt")), sep="\t", index_col=0).T
        for name in ("spectra", "gene_spectra_score")
    )
    cosines, partners = _paired(spectra, found.W)
    ours = np.asarray(basisScores(found, (counts / counts.sum(axis=1)[:, None]).T))[:, partners]
    tops = (np.argsort(-np.asarray(each), axis=0)[:50].T for each in (ours, scores))
    shared = np.array([len(np.intersect1d(*pair)) for pair in zip(*tops, strict=True)])
    job = f"Programs at cosine 0.99 to cNMF's; the worst is {cosines.min():.3f}"
    yield Row(job, (cosines >= 0.99).sum(), unit="of 10")
    job = f"Programs with 45 of its top 50 genes; the worst has {shared.min()}"
    yield Row(job, (shared >= 45).sum(), unit="of 10")


def _atlas_beside_cnmf(folder: Path) -> Iterator[Row]:
    counts, programs = atlas.counts(50_000, seed=11, rank=10)
    sp.save_npz(folder / "counts.npz", sp.csr_matrix(counts.T))
    _run_peer(_CNMF, folder)
    seconds, found = _extracted(sp.load_npz(folder / "own.npz").T, 10, nrun=20)
    job = "50,000 simulated cells, rank 10, 20 runs"
    yield Row(job, seconds, "cNMF", float((folder / "seconds").read_text()))
    theirs = pd.read_csv(next(folder.rglob("job.spectra.k_10*.txt")), sep="\t", index_col=0).T
    truth = programs / atlas.deviations(counts)[:, None]
    ours, of_peer = (_paired(truth, W)[0].min() for W in (found.W, theirs))
    yield Row("Its worst cosine to the truth", ours, "cNMF", of_peer, "")


def peers() -> Iterator[Row]:
    jobs = (_SIGPROFILER, _beside_sigprofiler), (_CNMF, _beside_cnmf), (_CNMF, _atlas_beside_cnmf)
    for peer, job in jobs:
        if _is_installed(peer):
            with tempfile.TemporaryDirectory() as folder:
                yield from job(Path(folder))
