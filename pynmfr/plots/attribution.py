"""The charts of an attribution: the amounts in all samples, and one sample beside its fit."""

from itertools import repeat
from typing import Any

import numpy as np
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from pynmfr.attribution.amounts import Attribution
from pynmfr.common.arguments import whole_number
from pynmfr.common.types import Floats, Integers
from pynmfr.errors import NMFValueError
from pynmfr.plots.bars import MOST_APART, Features, draw_bars
from pynmfr.plots.canvas import font_for, shortened, size_in_points, thinning
from pynmfr.plots.charts import draw_legend
from pynmfr.plots.graphical import Style

_MOST_COLOURS = 19  # more are not told apart, so the other components share a grey
_GREY = "0.8"
_WIDEST_SPAN = 20  # of the totals on one axis: the lowest bar has a twentieth of its height
_MOST_SCALES = 4
_MARGINS = {"right": 0.8, "bottom": 0.25}  # for a caller's figure that has no layout engine
_MOST_BARS = 2500  # about one to a pixel; of more samples, neighbours are averaged


def sample_labels(result: Attribution) -> list[Any]:
    """Return the samples' labels, or else their positions."""
    samples = result.fit.samples
    return list(range(result.fit.shape[1])) if samples is None else samples.tolist()


def find_sample(result: Attribution, sample: Any) -> int:
    """Return the position of the sample that has this label or, if none has, this position."""
    labels = sample_labels(result)
    if np.ndim(sample) and not isinstance(sample, tuple):
        raise NMFValueError("sample takes one label. For several, draw each inside `with pdf():`.")
    if len(found := [j for j, label in enumerate(labels) if label == sample]) > 1:
        raise NMFValueError(f"Several samples are named {sample!r}: give a position, of {found}.")
    if not found and not isinstance(sample, int | np.integer):
        raise NMFValueError(f"There is no sample named {sample!r}. The first is {labels[0]!r}.")
    return found[0] if found else whole_number(sample, "sample", 0, len(labels) - 1)


def _shares(H: Floats) -> Floats:
    shares: Floats = H / np.where(H.any(axis=0), H.sum(axis=0), 1)
    return shares


def _colours(H: Floats, style: Style) -> dict[int, Any]:
    """Colour the main components: those with much of all counts, or of the average sample."""
    weight = _shares(H.sum(axis=1)) + _shares(H).mean(axis=1)
    main = np.argsort(-weight, kind="stable")[: min(np.count_nonzero(weight), _MOST_COLOURS)]
    return dict(zip(main.tolist(), style.colours(len(main)), strict=True))


def _by_scale(totals: Floats) -> list[Integers]:
    """Order the samples by falling total, and cut them into runs that can share an axis.

    A logarithmic axis would need no cuts, but would misstate the parts of a stacked bar.
    """
    order = np.argsort(-totals, kind="stable")
    falling = totals[order][totals[order] > 0]  # empty samples go with the last run
    span = max(
        _WIDEST_SPAN, (falling[0] / falling[-1]) ** (1 / _MOST_SCALES) if len(falling) else 1
    )
    cuts = [0]
    while len(cuts) < _MOST_SCALES and cuts[-1] < len(falling):
        cuts.append(int(np.count_nonzero(falling >= falling[cuts[-1]] / span)))
    return np.split(order, [cut for cut in cuts[1:] if cut < len(falling)])


def _stack(axes: Any, layers: Floats, colours: list[Any], step: int, width: float) -> list[Any]:
    """Stack the layers, with a bar for the mean of every `step` samples."""
    starts = np.arange(0, layers.shape[1], step)
    layers = np.add.reduceat(layers, starts, axis=1) / np.diff([*starts, layers.shape[1]])
    axes.set_xlim(-0.5, len(starts) - 0.5)
    axes.spines["left"].set_position(("outward", 2))  # or it would hide a thin bar
    return [
        draw_bars(axes, top, 0, top - layer, width, color=colour, rasterized=width == 1)
        for layer, top, colour in zip(layers, layers.cumsum(axis=0), colours, strict=True)
    ]


def _layers(result: Attribution, style: Style) -> tuple[Floats, list[str], list[Any]]:
    """Return the amounts, names and colours of the main components, and then of the others."""
    H = result.fit.h
    colours = _colours(H, style)
    layers, shades = H[list(colours)], list(colours.values())
    names = [shortened(result.fit.component_labels[k], 24) for k in colours]
    if others := [k for k in np.flatnonzero(H.any(axis=1)) if k not in colours]:
        layers, shades = np.vstack([layers, H[others].sum(axis=0)]), [*shades, _GREY]
        names.append(f"{len(others)} other{'s' * (len(others) > 1)}")
    return layers, names, shades


def _label_samples(panels: Any, runs: list[Integers], labels: list[Any], room: Floats) -> None:
    """Name each sample if all names fit, and else say how many each panel has."""
    points = (0.85 - 0.05 * len(runs)) * size_in_points(panels[0].figure)[0] * room / room.sum()
    steps, sizes = zip(*map(thinning, map(len, runs), points, repeat(8)), strict=True)
    for axes, run in zip(panels, runs, strict=True):
        if max(steps) == 1 and len(labels) <= MOST_APART:
            text = [shortened(labels[j], 24) for j in run]
            axes.set_xticks(range(len(run)), text, rotation=90, size=min(sizes), **font_for(text))
        else:
            axes.set_xticks([np.mean(axes.get_xlim())], [f"n = {len(run):,}"])
            axes.tick_params(bottom=False)


def _show_counts(axes: Any, ticks: int) -> None:
    axes.yaxis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10], integer=True))
    axes.yaxis.set_major_formatter(EngFormatter(sep=""))


def draw_amounts(figure: Any, style: Style, result: Attribution) -> None:
    (layers, names, colours), count = _layers(result, style), result.fit.shape[1]
    runs, order, width = _by_scale(layers.sum(axis=0)), "total", 0.8
    if count > MOST_APART and names:  # thin bars can be read only beside others like them
        main = result.fit.h.argmax(axis=0)
        runs = [run[np.argsort(main[run], kind="stable")] for run in runs]
        order, width = "largest component and total", 1
    # The few samples with the most counts get more than their part of the room.
    room = np.maximum([len(run) / count for run in runs], 0.08)
    sizes = {"width_ratios": room, "height_ratios": [3, 2], "gridspec_kw": _MARGINS}
    grid = figure.subplots(2, len(runs), sharex="col", squeeze=False, **sizes)
    steps = np.ceil([len(run) for run in runs] / (room * _MOST_BARS)).astype(int).tolist()
    for run, step, (amounts, shares) in zip(runs, steps, grid.T, strict=True):
        bars = _stack(amounts, layers[:, run], colours, step, width)
        _stack(shares, _shares(layers[:, run]), colours, step, width)
        _show_counts(amounts, 6)
        shares.set_ylim(0, 1)
        shares.yaxis.set_major_formatter(PercentFormatter(1))
        shares.spines[["top", "right"]].set_visible(False)
        shares.tick_params(labelleft=run is runs[0])
    _label_samples(grid[1], runs, sample_labels(result), room)
    for amounts in grid[0]:
        style.frame(amounts)
        amounts.tick_params(bottom=False)
        amounts.xaxis.label.set_visible(False)
        amounts.yaxis.label.set_visible(amounts is grid[0, 0])
    grid[1, 0].set_ylabel("Share")
    under = f"Samples, by {order}" + f", in means of up to {max(steps)}" * (max(steps) > 1)
    under = style["xlab"] or under + ". Each panel has its own scale" * (len(runs) > 1)
    figure.supxlabel(under, size="medium", **font_for([under]))
    if names:
        entries = list(zip(bars, names, strict=True))[::-1]  # as they are stacked
        draw_legend(figure, entries, loc="outside right center")
    style.title(grid[0, 0], of_figure=True)


def _draw_parts(axes: Any, style: Style, result: Attribution, sample: int) -> None:
    """Draw the amounts of one sample, with their intervals."""
    amounts, colours = result.fit.h[:, sample], _colours(result.fit.h, style)
    present = np.argsort(-amounts, kind="stable")[: np.count_nonzero(amounts)]
    places, title = np.arange(len(present)), "Amounts"
    axes.bar(places, amounts[present], color=[colours.get(k, _GREY) for k in present])
    if result.level is not None:
        limits = (np.asarray(limit)[present, sample] for limit in (result.lower, result.upper))
        axes.vlines(places, *limits, color="0.15", linewidth=1)
        title += f", with {100 * result.level:g}% intervals"
    names = [shortened(result.fit.component_labels[k], 20) for k in present]
    slots = max(len(present), 10)
    is_crowded = slots * max(map(len, names), default=0) > 110
    axes.set_xticks(places, names, rotation=90 * is_crowded, size=9, **font_for(names))
    axes.set(xlim=(-0.6, slots - 0.4), ylim=(0, None))
    axes.set_title(title, loc="left", size="medium")
    axes.spines[["top", "right"]].set_visible(False)
    _show_counts(axes, 3)


def draw_sample(
    figure: Any, style: Style, result: Attribution, sample: int, features: Features
) -> None:
    observed = result.counts[:, [sample]].toarray()[:, 0]
    fitted, cosine = result.fit.w @ result.fit.h[:, sample], result.measures["cosine"].iloc[sample]
    shown = features.shown(np.maximum(observed, fitted))
    part = f"; the {len(shown)} largest of {len(observed):,} features" * (not features.all_shown)
    profiles = {
        f"Observed: {observed.sum():,.0f} in all{part}": observed,
        "Reconstructed" + f": cosine {cosine:.3f}" * bool(np.isfinite(cosine)): fitted,
        "Observed minus reconstructed": observed - fitted,
    }
    *panels, parts = features.panels(figure, style, [1.1, 1.1, 1.1, 1])
    # All three have one scale, so that the differences look as large as they are.
    height = 1.05 * max(observed.max(), fitted.max(), 1)
    low, high = min(np.min(observed - fitted), 0), max(np.max(observed - fitted), 0)
    spare = max(height - (high - low), 0.05 * (high - low)) / 2
    limits = (0, height), (0, height), (low - spare, high + spare)
    for axes, (title, heights), ylim in zip(panels, profiles.items(), limits, strict=True):
        features.draw(axes, style, heights[shown], "0.4")
        axes.set_title(title, loc="left", size="medium")
        axes.set_ylim(ylim)
        _show_counts(axes, 4)
    panels[-1].axhline(0, color="0.3", linewidth=0.5)
    features.label(panels[-1], shown)
    for axes in panels:
        style.frame(axes)
    _draw_parts(parts, style, result, sample)
    style.title(parts, of_figure=True)
