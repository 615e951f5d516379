"""Draw the pictures of the README, of docs/plots.md and of the tutorial."""

import doctest
import shutil
import tempfile
from pathlib import Path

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
    draw_tutorial()
