"""Draw the pictures of the README, of docs/plots.md and of the tutorial."""

import doctest
import itertools
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import pynmfr as p

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "pictures"


def save(name: str, drawn: p.Heatmap | Figure) -> None:
    drawn.figure.savefig(FOLDER / f"{name}.png", dpi=100)


def draw_tutorial() -> None:
    """Run the tutorial, and keep the pictures that it saves."""
    with tempfile.TemporaryDirectory() as folder:
        page, names = str(FOLDER.parent / "tutorial.md"), {"folder": Path(folder)}
        doctest.testfile(page, module_relative=False, globs=names, encoding="utf-8")
        for picture in Path(folder).glob("*.png"):
            shutil.copy(picture, FOLDER)


def draw_attribution() -> None:
    """Simulate 60 tumours whose totals span a thousandfold, and draw their attribution."""
    draw, changes = np.random.default_rng(1), ("C>A", "C>G", "C>T", "T>A", "T>C", "T>G")
    kinds = [f"{a}[{change}]{b}" for a, change, b in itertools.product("ACGT", changes, "ACGT")]
    catalogue = pd.DataFrame(draw.dirichlet(np.full(96, 0.3), 6).T, kinds, list("ABCDEF"))
    present = draw.random((6, 60)) < [[1], [0.7], [0.5], [0.4], [0.3], [0.2]]
    amounts = present * draw.gamma(2, 1, (6, 60)) * draw.lognormal(6, 1.5, 60)
    V = pd.DataFrame(draw.poisson(catalogue @ amounts), kinds, [f"T{j}" for j in range(1, 61)])
    found = p.nmfAttribute(V, catalogue, seed=1)
    save("amounts", p.plot(found, width=10, height=5))
    save("sample", p.plot(found, sample="T3"))


if __name__ == "__main__":
    golub = p.esGolub()
    classes = golub.pData[["ALL.AML", "Cell"]]
    survey = p.nmf(golub, range(2, 8), nrun=30, seed=123456)
    p.set_seed(1)
    shuffled = p.nmf(p.randomize(golub), range(2, 8), nrun=30, seed=123456)
    runs = survey.fit[3]
    save("survey", p.plot(survey, shuffled, xname="Golub", yname="randomised"))
    save("consensus", p.consensusmap(survey, annCol=classes, labRow=None, labCol=None))
    save("coef", p.coefmap(runs, annCol=classes, Colv="consensus"))
    save("basis", p.basismap(runs, subsetRow=8))
    save("silhouette", p.plot(p.silhouette(runs)))
    save("profiles", p.profplot(runs, Colv=golub.pData["Cell"], scale="c1"))
    draw_attribution()
    draw_tutorial()
