"""Which known components each sample holds, under a prior that the other samples supply.

In a run, rounds of draws from `jumps` alternate with estimates of the misfit, of that prior, and
of the cohort's own version of the components. A run settles on one set of components, where another
might serve as well. So the draws of several are pooled: a call is sure only if they agree on it.
"""

import numpy as np

from pynmfr.attribution.correction import corrected
from pynmfr.attribution.misfit import Residuals
from pynmfr.attribution.prior import first_prior, learnt_prior, log_share
from pynmfr.attribution.samples import Samples
from pynmfr.attribution.twins import completed, exchanged
from pynmfr.common.types import Flags, Floats
from pynmfr.kernels.jumps import DRAWS_A_TURN, Chains
from pynmfr.terminal import Progress

# A set that a third of the runs would settle on is missed by all of them with a chance of 4%.
_RUNS = 8
# The sweeps of each round. The last gives the run's share of 64 draws, with which a probability
# has a standard error of 0.5 / sqrt(64), if they are independent. Measured on real tumours: 11
# rounds of 6 do no better.
_ROUNDS = [4] * 7 + [64 // _RUNS]
# The draws beyond each limit of an interval. Their number is a Poisson count, so the share that a
# limit leaves out is known to 1 / sqrt(30), about a fifth of itself.
_DRAWS_A_TAIL = 30
# A component has an upper limit if its probability exceeds this share of 1 - level. Measured on
# simulated tumours: at 0.5, the 95% intervals cover up to 0.9 points fewer of the true amounts.
_RULED_OUT = 0.1

_PLACES_TO_BEGIN = 4093
_LEAST_SHARE = 1e-9  # Newton's method may stop this far short of zero


def _sweeps_of_intervals(level: float) -> int:
    """Count those of one run."""
    return round(2 * _DRAWS_A_TAIL / (1 - level) / _RUNS)


def count_sweeps(level: float | None) -> int:
    """Count the sweeps that one sample takes, with intervals of this level or without any."""
    return _RUNS * (sum(_ROUNDS) + (0 if level is None else _sweeps_of_intervals(level)))


class _Run:
    """A chain for each sample, and what they have learnt together."""

    def __init__(self, cohort: "Cohort", start: Floats, generator: np.random.Generator) -> None:
        self.cohort, samples, required = cohort, cohort.samples, cohort.required
        self.X, self.mean, self.probability = start.copy(), start.copy(), np.zeros(start.shape)
        self.prior, self.own = first_prior(samples.count, required), samples
        self.misfit, logs = cohort.least_misfit, np.zeros(start.shape)
        depth = samples.totals / len(samples.W)
        for number, sweeps in enumerate(_ROUNDS):
            if number:
                self.misfit = cohort.residuals.misfit(self.X, self.misfit)
                self.prior = learnt_prior(
                    self.probability, logs, self.misfit.worth, depth, required
                )
                self.own = corrected(samples, self.own, self.X, self.misfit)
            # Like a mean, a correction by n samples errs by 1 / n of their variance.
            self.size = self.misfit.size / (1 + 1 / samples.count)
            uniform = self.uniform(sweeps, generator)
            for span in samples.spans(sweeps):
                draws = self.draws(span, sweeps, uniform)
                self.mean[:, span] = draws.mean(axis=0)
                self.probability[:, span] = (draws > 0).mean(axis=0)
                logs[:, span] = log_share(draws / samples.totals[span]).mean(axis=0)

    def uniform(self, sweeps: int, generator: np.random.Generator) -> Floats:
        return 1 - generator.random(sweeps * len(self.X) * DRAWS_A_TURN + _PLACES_TO_BEGIN)

    def draws(self, span: slice, sweeps: int, uniform: Floats) -> Floats:
        samples, (odds, share) = self.own, self.prior
        typical = share[:, span] * samples.totals[span]
        state = self.X[:, span], self.mean[:, span], odds[:, span], typical, self.size[span]
        draws = samples.draws(span, Chains(*state, self.cohort.first_draw[span], uniform), sweeps)
        self.cohort.progress.update(draws.shape[2] * sweeps)
        return draws


class Cohort:
    """The pooled runs. Their random numbers are always the same, so they depend on the data alone.

    Parameters
    ----------
    samples : Samples
    required : ndarray
        Marks the components that every sample may have without evidence.
    progress : Progress
        It counts a step for each sweep of each sample.

    Attributes
    ----------
    H, probability : ndarray
        The amounts of the likely components, and the probability that each is present.
    misfit : Misfit
    unexplained : ndarray
        Marks the samples that seem to hold a component that the catalogue lacks.
    """

    def __init__(self, samples: Samples, required: Flags, progress: Progress) -> None:
        self.samples, self.required, self.progress = samples, required, progress
        self.residuals, generator = Residuals(samples), np.random.default_rng(0)
        # A sample's random numbers follow from its counts, and not from its place among the others.
        squares = samples.V.ceil().power(2).sum(axis=1)
        self.first_draw = (squares % _PLACES_TO_BEGIN).astype(np.int64)
        # The chains start from the best fit, which has the true components among too many.
        best = samples.likeliest(np.ones((samples.rank, samples.count), bool))
        self.least_misfit = self.residuals.misfit(best)
        self._runs = [_Run(self, start, generator) for start in exchanged(samples, best, _RUNS)]
        probability = np.mean([run.probability for run in self._runs], axis=0)
        mean = np.mean([run.mean for run in self._runs], axis=0)
        self.misfit = self.residuals.misfit(mean, self._runs[0].misfit)
        self.H = self._amounts(_likely(probability), mean)
        self.unexplained = self.residuals.unexplained(mean, self.misfit)
        self.probability = _with_stand_ins_doubted(probability, self.unexplained)

    def _amounts(self, chosen: Flags, mean: Floats) -> Floats:
        """Share each sample's counts among its chosen components, and the required ones."""
        totals, fitted = self.samples.totals, chosen | self.required[:, None]
        H = completed(self.samples, fitted, mean, self.misfit.size)
        # Few counts may show no sign of a component that is likely because the others hold it.
        amounts = np.where(_LEAST_SHARE * totals < H, H, mean * chosen)
        return np.asarray(amounts * totals / amounts.sum(axis=0))

    def intervals(self, level: float, generator: np.random.Generator) -> tuple[Floats, Floats]:
        """Return the lower and the upper limits, from further draws.

        The lower limit counts the draws without the component as zeros. The upper one counts only
        those with it: a faint component is mostly absent, and would else be denied its true amount.
        """
        lower, upper = np.zeros((2, *self.H.shape))
        tail, sweeps = (1 - level) / 2, _sweeps_of_intervals(level)
        uniform, count = [run.uniform(sweeps, generator) for run in self._runs], sweeps * _RUNS
        for span in self.samples.spans(count):
            runs = zip(self._runs, uniform, strict=True)
            draws = np.vstack([run.draws(span, sweeps, own) for run, own in runs])
            draws = np.moveaxis(draws, 0, 2).copy()
            draws.sort()
            present = np.count_nonzero(draws, axis=2, keepdims=True)
            top = np.take_along_axis(draws, count - 1 - (tail * present).astype(int), axis=2)
            lower[:, span] = draws[..., int(tail * count) - 1]
            upper[:, span] = np.where(present > _RULED_OUT * (1 - level) * count, top, 0)[..., 0]
        return np.where(self.unexplained, 0, lower), upper


def _likely(probability: Floats) -> Flags:
    """Choose as many of a sample's likeliest components as give the best F1 score on average.

    The first m of the sorted probabilities p score about ``2 * sum(p[:m]) / (m + sum(p))``. That
    takes those above about one half, and goes lower where few counts leave all in doubt.
    """
    ranked = -np.sort(-probability, axis=0)
    taken = np.arange(1, len(ranked) + 1)[:, None]
    best = (ranked.cumsum(axis=0) / (taken + ranked.sum(axis=0))).argmax(axis=0, keepdims=True)
    return probability >= np.take_along_axis(ranked, best, axis=0)


def _with_stand_ins_doubted(probability: Floats, unexplained: Flags) -> Floats:
    """Allow that a component of an unexplained sample may stand in for an unknown one.

    Nothing tells which, so that gets even odds. If so, the explained samples are all that is known.
    """
    usual = probability[:, ~unexplained].sum(axis=1, keepdims=True) / max(sum(~unexplained), 1)
    return np.where(unexplained, np.minimum(probability, (probability + usual) / 2), probability)
