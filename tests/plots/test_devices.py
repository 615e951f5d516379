"""`png` and `pdf` take R's arguments, and write the files that R would."""

import pytest
from matplotlib.image import imread

import pynmfr as p


def draw(count=1):
    for _ in range(count):
        p.aheatmap([[1, 2], [3, 5]], Rowv=None, Colv=None)


# The sizes are those of R's own files.
@pytest.mark.parametrize(
    ("arguments", "pixels"),
    [
        ({"height": 570}, (570, 480)),
        ({"width": 1001, "height": 703, "res": 130, "type": "cairo"}, (703, 1001)),
        ({"width": 10, "height": 8, "units": "cm", "res": 100, "pointsize": 7}, (314, 393)),
    ],
)
def test_a_png_has_the_pixels_that_were_asked_for(tmp_path, arguments, pixels):
    with p.png(tmp_path / "a.png", bg="transparent", **arguments):
        draw()
    picture = imread(tmp_path / "a.png")
    assert picture.shape[:2] == pixels
    assert picture[0, 0, 3] == 0 < picture[..., 3].max()


def test_each_plot_has_a_numbered_file(tmp_path):
    with p.png(tmp_path / "5%%_%03d.png"):
        draw(2)
    with p.pdf(tmp_path / "a%d.pdf", useDingbats=False, onefile=False, paper="special"):
        draw(2)
    with p.pdf(None):
        draw()
    names = sorted(file.name for file in tmp_path.iterdir())
    assert names == ["5%_001.png", "5%_002.png", "a1.pdf", "a2.pdf"]


def test_a_plot_that_another_replaces_is_not_lost_in_silence(tmp_path):
    with pytest.warns(p.NMFWarning, match="only the last of 2"), p.png(tmp_path / "a.png"):
        draw(2)


@pytest.mark.parametrize(
    ("device", "name", "arguments", "cause"),
    [
        (p.pdf, "a.pdf", {"usedingbats": False}, "Did you mean 'useDingbats'"),
        (p.png, "a.pdf", {}, r"End the name in \.png"),
        (p.png, "a.png", {"units": "in"}, "needs res"),
        (p.png, "a.png", {"width": 7, "height": 7, "res": 300}, "units='in'"),
        (p.png, "a.png", {"units": "in", "res": 300}, "width in pixels"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_drawn(tmp_path, device, name, arguments, cause):
    with pytest.raises(p.NMFError, match=cause), device(tmp_path / name, **arguments):
        pytest.fail("The block was entered.")
