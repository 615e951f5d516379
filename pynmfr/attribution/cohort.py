"""Which known components each sample holds, under a prior that the other samples supply.

Rounds of draws from `jumps` alternate with estimates of that prior: how often each component is
present, and the dispersion of the counts. A sample's prior leaves that sample out, so that its
counts are not used twice.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pynmfr.common.types import Flags, Floats
from pynmfr.kernels import newton, newton_any_loss
from pynmfr.kernels.blocks import padded
from pynmfr.kernels.jit import LANES, Call
from pynmfr.kernels.jumps import DRAWS_A_TURN, Chains, advance
from pynmfr.kernels.program import Program, Stage
from pynmfr.kernels.sparse import Rows
from pynmfr.kernels.threads import MOST_BLOCKS, Threads
from pynmfr.terminal import Progress

# The sweeps of each round. The short ones learn the prior, and the last decides which components
# are present: 64 draws give a probability a standard error of 0.5 / sqrt(64), if independent.
_ROUNDS = [6] * 11 + [64]
# The draws beyond each limit of an interval. Their number is a Poisson count, so the share that a
# limit leaves out is known to 1 / sqrt(30), about a fifth of itself.
_DRAWS_A_TAIL = 30
# A component has an upper limit if its probability exceeds this share of 1 - level. Measured on
# simulated tumours: at 0.5, the 95% intervals cover up to 0.9 points fewer of the true amounts.
_RULED_OUT = 0.1

# Before any sample is seen, each is expected to hold this many components: Jiang's simulated
# tumours have 3.8 of indels and 4.5 of substitutions. If their shares are uniform on the simplex,
# each is Beta(1, number - 1), whose median is the usual share.
_USUAL_NUMBER = 4
_USUAL_SHARE = 1 - 0.5 ** (1 / (_USUAL_NUMBER - 1))
# That expectation weighs as much as this many samples. It is below 1 since most components of a
# catalogue are in hardly any sample of a cohort, and the others in many. Measured on simulated
# cohorts of ten signatures: at 1, F1 is up to 0.004 lower.
_PRIOR_SAMPLES = 0.3
# Small probabilities add up by chance, so m samples with a component count as m² / (m + this).
# Measured on simulated tumours of 50 mutations: at 0, F1 is 0.005 to 0.02 lower.
_DOUBTED_SAMPLES = 2.0
# The sizes that a sample's negative binomial may have. The last is as good as Poisson's.
_SIZES = 2.0 ** np.array([*range(-1, 13), 14, 17, 27])

_CELLS_AT_ONCE, _PLACES_TO_BEGIN, _MOST_STEPS = 2**21, 4093, 500
_PROHIBITIVE = 1e30
_LEAST_SHARE = 1e-9  # Newton's method may stop this far short of zero


def _sweeps_of_intervals(level: float) -> int:
    return round(2 * _DRAWS_A_TAIL / (1 - level))


def count_sweeps(level: float | None) -> int:
    """Count the sweeps that one sample takes, with intervals of this level or without any."""
    return sum(_ROUNDS) + (0 if level is None else _sweeps_of_intervals(level))


def _of_others(values: Floats) -> Floats:
    """Add up each row, for each sample without its own entry."""
    others: Floats = np.maximum(values.sum(axis=1, keepdims=True) - values, 0)
    return others


def _terms_without_the_mean(V: Any) -> Floats:
    """Return those terms of each sample's log-likelihood at each size that no fit changes."""
    from scipy.special import gammaln  # slow to import

    counts, places = np.unique(V.data, return_inverse=True)
    terms = (gammaln(counts + size) - gammaln(size) - counts * np.log(size) for size in _SIZES)
    return np.array([np.add.reduceat(term[places], V.indptr[:-1]) for term in terms])


class Cohort:
    """Samples of counts, with a chain of coefficients for each. Results are components by samples.

    Parameters
    ----------
    V : csr_array
        Samples by features. No sample is empty.
    W : ndarray
        Features by components, which sum to 1. No row is all zero.
    threads : Threads
    progress : Progress
        It counts a step for each sweep of each sample.

    Attributes
    ----------
    probability : ndarray
        That a component is present in a sample.
    size : ndarray
        Of each sample's negative binomial.
    """

    def __init__(self, V: Any, W: Floats, threads: Threads, progress: Progress) -> None:
        self.V, self.W, self.totals = V, W, V.sum(axis=1)
        self.threads, self.progress = threads, progress
        count, rank = V.shape[0], W.shape[1]
        self.basis = np.zeros((len(W), padded(rank, LANES)))
        self.basis[:, :rank] = W
        # The chains start from the best fit, which has the true components among too many.
        self.X = np.hstack([self._best(V[span], np.ones(rank)) for span in self._spans()])
        self.centre, self.probability = self.X.copy(), np.zeros((rank, count))
        # A sample's random numbers follow from its counts, and not from its place among the others.
        self.first_draw = (V.ceil().power(2).sum(axis=1) % _PLACES_TO_BEGIN).astype(np.int64)
        self.odds, self.size = np.zeros((rank, count)), np.zeros(count)
        self._constants, self._of_sizes = _terms_without_the_mean(V), np.zeros((len(_SIZES), count))

    def _spans(self, sweeps: int = 1) -> list[slice]:
        """Cut the samples into parts whose dense counts, and whose draws, take little memory."""
        step = _CELLS_AT_ONCE // max(len(self.W), self.W.shape[1] * sweeps) + 1
        return [slice(first, first + step) for first in range(0, len(self.totals), step)]

    def _run(self, call: Call, count: int) -> None:
        cuts = np.linspace(0, count, min(count, MOST_BLOCKS) + 1).astype(np.int64)
        Program(Stage([call], cuts), self.threads).run()

    def _fitted(self, H: Floats) -> Floats:
        """Return samples by features. Not by BLAS, whose rounding depends on its threads."""
        fitted: Floats = np.einsum("ki,ck->ic", H, self.W)
        return fitted

    def _best(self, V: Any, costs: Floats) -> Floats:
        """Return the coefficients of least KL divergence, at these costs for a unit of each."""
        count, rank = V.shape[0], self.W.shape[1]
        problem = newton.Problem(Rows.of(V), self.basis, np.ones((count, rank)) * costs, None)
        X, settled = np.zeros((rank, count)), np.zeros(count, bool)
        self._run(newton.minimise(newton.Sample, problem, X, _MOST_STEPS, settled), count)
        return X

    def _draws(self, sweeps: int, generator: np.random.Generator) -> Iterator[tuple[slice, Floats]]:
        """Move the chains on, and yield their draws: components by some samples by sweeps."""
        rank, typical = len(self.X), _USUAL_SHARE * self.totals
        uniform = 1 - generator.random(sweeps * rank * DRAWS_A_TURN + _PLACES_TO_BEGIN)
        state = self.X, self.centre, self.odds, typical, self.size, self.first_draw
        for span in self._spans(sweeps):
            V = self.V[span]
            problem = newton_any_loss.Problem(Rows.of(V), self.basis, np.zeros(rank), None)
            chains = Chains._make([*(part[..., span] for part in state), uniform])
            draws = np.empty((rank, V.shape[0], sweeps))
            self._run(advance(problem, chains, draws), V.shape[0])
            self.progress.update(V.shape[0] * sweeps)
            yield span, draws

    def _learn_odds(self, others: int) -> None:
        """Set each sample's prior odds from what is known of so many other samples.

        They are ``(present + a * usual) / (absent + a * (1 - usual))``, as under a beta prior of
        weight a. `present` is the sum of the component's probabilities in the other samples.
        """
        usual, present = min(_USUAL_NUMBER / len(self.X), 0.5), _of_others(self.probability)
        trusted, absent = present**2 / (present + _DOUBTED_SAMPLES), np.maximum(others - present, 0)
        self.odds = (trusted + usual * _PRIOR_SAMPLES) / (absent + (1 - usual) * _PRIOR_SAMPLES)

    def _learn_sizes(self) -> None:
        """Weigh each size by a sample's own likelihood, and by its weight in the other samples."""
        likelihood = self._constants.copy()
        for span in self._spans():
            counts, fitted = self.V[span].toarray(), self._fitted(self.X[:, span])
            for row, size in zip(likelihood, _SIZES, strict=True):
                row[span] -= np.einsum("ic,ic->i", counts + size, np.log1p(fitted / size))
        weights = np.exp(likelihood - likelihood.max(axis=0))
        weights *= _of_others(self._of_sizes) + 1 / len(_SIZES)
        self._of_sizes = weights / weights.sum(axis=0)
        self.size = 1 / (self._of_sizes / _SIZES[:, None]).sum(axis=0)

    def _refit(self, chosen: Flags) -> Floats:
        """Fit the chosen components alone, with each count weighted for its dispersion."""
        from scipy.sparse import csr_array  # slow to import

        H = np.zeros(chosen.shape)
        for span in self._spans():
            weights = 1 / (1 + self._fitted(self.centre[:, span]) / self.size[span, None])
            costs = np.where(chosen.T[span], np.einsum("ic,ck->ik", weights, self.W), _PROHIBITIVE)
            H[:, span] = self._best(csr_array(self.V[span].multiply(weights)), costs)
        # Few counts may show no sign of a component that is likely because the others hold it.
        is_seen = H / self.totals > _LEAST_SHARE
        amounts: Floats = np.where(chosen, np.where(is_seen, H, self.centre), 0)
        amounts *= self.totals / amounts.sum(axis=0)
        return amounts

    def attribute(self) -> Floats:
        """Share each sample's counts among the components that it probably holds.

        The random numbers are always the same, so the answer depends on the data alone.
        """
        generator = np.random.default_rng(0)
        for number, sweeps in enumerate(_ROUNDS):
            self._learn_odds(len(self.totals) - 1 if number else 0)
            self._learn_sizes()
            for span, draws in self._draws(sweeps, generator):
                self.centre[:, span] = draws.mean(axis=2)
                self.probability[:, span] = (draws > 0).mean(axis=2)
        return self._refit(_likely(self.probability))

    def intervals(self, level: float, generator: np.random.Generator) -> tuple[Floats, Floats]:
        """Return the lower and the upper limits, from further draws after `attribute`.

        The lower limit counts the draws without the component as zeros. The upper one counts only
        those with it: a faint component is mostly absent, and would else be denied its true amount.
        """
        lower, upper = np.zeros((2, *self.X.shape))
        tail, sweeps = (1 - level) / 2, _sweeps_of_intervals(level)
        for span, draws in self._draws(sweeps, generator):
            draws.sort(axis=2)
            present = np.count_nonzero(draws, axis=2, keepdims=True)
            top = np.take_along_axis(draws, sweeps - 1 - (tail * present).astype(int), axis=2)
            lower[:, span] = draws[..., int(tail * sweeps) - 1]
            upper[:, span] = np.where(present > _RULED_OUT * (1 - level) * sweeps, top, 0)[..., 0]
        return lower, upper


def _likely(probability: Floats) -> Flags:
    """Choose as many of a sample's likeliest components as give the best F1 score on average.

    The first m of the sorted probabilities p score about ``2 * sum(p[:m]) / (m + sum(p))``. That
    takes those above about one half, and goes lower where few counts leave all in doubt.
    """
    ranked = -np.sort(-probability, axis=0)
    taken = np.arange(1, len(ranked) + 1)[:, None]
    best = (ranked.cumsum(axis=0) / (taken + ranked.sum(axis=0))).argmax(axis=0, keepdims=True)
    return probability >= np.take_along_axis(ranked, best, axis=0)
