"""The Python script that `pynmfr migrate` writes. R takes seconds to start, so scripts are long."""

import contextlib
import io
import re
import runpy
import shutil
import subprocess
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from pynmfr.cli.commands import main
from pynmfr.parity.port.idioms import table
from pynmfr.parity.port.printing import Comment, lines

STUDY = r"""
suppressMessages(library(NMF))
source("tools.R")
# Read the counts
args <- commandArgs(trailingOnly = TRUE)
counts <- read.csv(if (length(args) > 0) args[1] else "counts.csv", row.names = 1)
V <- as.matrix(counts[rowSums(counts) > 0, ])
V <- log2(V[rev(order(apply(V, 1, mad)))[1:20], ] + 1)  # the most variable
kept <- V; V[1, 1] <- 5
set.seed(3)
sv <- nmf(V, rank = 2:3, nrun = 2, .opt = "-p", .stop = 30L)
fit <- sv$fit[[2]]
rows <- data.frame()
for (k in 2:3) {
    one <- nmf(kept, k, "lee", .stop = 20L)
    W <- in.shares(one@fit@W)
    colnames(W) <- paste0("F", 1:k)
    write.table(W, sprintf("out/W%d.tsv", k), sep = "\t", quote = FALSE, col.names = NA)
    rows <- rbind(rows, data.frame(rank = k, rss = rss(one, kept)))
}
write.csv(rows, "out/ranks.csv")
groups <- data.frame(sample = sampleNames(fit), group = predict(fit))
groups$top <- apply(coef(fit), 2, max)
groups <- subset(groups[order(groups$group, -groups$top), ], top > 0)
write.csv(groups, "out/groups.csv", row.names = FALSE)
genes <- sapply(extractFeatures(fit, 3L), function(x) rownames(V)[x])
write.csv(genes, "out/genes.csv")
batch <- factor(rep(c("u", "v"), 5))
both <- nmf(V ~ batch, 2, seed = 1, .stop = 10L)
write.csv(fitted(both), "out/fitted.csv")
saveRDS(list(W = basis(fit), groups = predict(fit)), "out/all.rds")
pdf("out/maps.pdf"); basismap(fit); invisible(dev.off())
cat("Error:", rss(fit, V), "\n")
"""
TOOLS = """
dir.create("out", showWarnings = FALSE)
in.shares <- function(w) {
    totals <- colSums(w)
    return(sweep(w, 2, totals, "/"))
}
"""
HOSTILE = "'); import os; os.mkdir('ran') #{1/0}\\\"'''"
PARTIAL = f"""
suppressMessages(library(NMF))
text <- "{HOSTILE}"  # os.mkdir("ran")
`import os` <- paste(text, 1.5); lambda <- 2
writeLines(c(text, `import os`), "text.txt")
set.seed(1)
noise <- rgamma(24, 2)
V <- matrix(noise + runif(24), 6) * lambda
fit <- nmf(V, 2, nrun = 50, .opt = "-p", .stop = 10L)
write.csv(basis(fit), "W.csv")
half <- round(c(0.15, 2.5), 1) + nchar(Sys.getenv("R_HOME"))
small <- nmf(V / 1e5, 2, seed = 1)
Sys.unsetenv("R_TESTS"); system2(file.path(R.home("bin"), "Rscript"), c("-e", "'Sys.sleep(0.5)'"))
never <- function(x) x + 1
stop("no more")
write.csv(V, "V.csv")
"""
DOCUMENT = """---
title: A study
---
Some *text*, and `code`.
```{r, eval = FALSE}
stop("not run")
```
```{r fit}
fit <- NMF::nmf(matrix(1:12 %% 5 + 1, 4), 2, seed = 1, .stop = 10L)
write.csv(NMF::coef(fit), "H.csv")
```
"""


def with_inputs(folder, seed):
    folder.mkdir(exist_ok=True)
    cells = np.random.default_rng(seed).gamma(1, 50, (30, 10))
    frame = pd.DataFrame(cells, [f"g-{i}" for i in range(30)], [f"{j} h" for j in range(10)])
    frame.to_csv(folder / "counts.csv")
    return folder


def migrate(R, folder, files, *flags):
    if R is None:
        pytest.skip("R is not installed")
    for name, text in files.items():
        (folder / name).write_text(text, newline="")
    with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()) as said:
        status = main(["migrate", next(iter(files)), "--out", "port", *flags])
    port = folder / "port" / f"{Path(next(iter(files))).stem}.py"
    return SimpleNamespace(folder=folder, status=status, said=said.getvalue(), port=port)


def run(port, folder, monkeypatch):
    monkeypatch.setattr("sys.argv", [port.name])
    with contextlib.chdir(folder):
        return runpy.run_path(str(port))


@pytest.fixture(scope="module")
def study(R_if_present, tmp_path_factory):
    folder = with_inputs(tmp_path_factory.mktemp("study"), 1)
    return migrate(R_if_present, folder, {"study.R": STUDY, "tools.R": TOOLS})


@pytest.fixture(scope="module")
def partial(R_if_present, tmp_path_factory):
    folder = tmp_path_factory.mktemp("partial")
    return migrate(R_if_present, folder, {"partial.R": PARTIAL}, "--nrun", "2")


def test_a_port_writes_for_new_inputs_the_files_that_r_writes(study, tmp_path, monkeypatch):
    assert re.search(r"Statements: (\d+) of \1 translated", study.said), study.said
    assert study.status == 0
    in_r, here = with_inputs(tmp_path / "r", 2), with_inputs(tmp_path / "py", 2)
    for name in "study.R", "tools.R":
        shutil.copy(study.folder / name, in_r)
    subprocess.run(["Rscript", "study.R"], cwd=in_r, check=True, capture_output=True)
    run(study.port, here, monkeypatch)
    assert main(["compare", str(in_r / "out"), str(here / "out")]) == 0
    assert main(["compare", str(study.folder / "out"), str(here / "out")]) == 1


def test_a_port_keeps_the_names_and_comments_of_its_script(study):
    text = study.port.read_text()
    for part in "# Read the counts\n", "  # the most variable\n", "def in_shares(w):", "for k in ":
        assert part in text


def test_the_written_tests_cover_what_follows_a_fit(study):
    tests = study.folder / "port/test_study.py"
    for call in "summary(result)", "predict(result.fit[3])", "basismap(result.fit[3])":
        assert call in tests.read_text()
    found = runpy.run_path(str(tests))
    found["test_call_1"]()
    found["test_call_1"].__globals__["predict"] = lambda fit: np.ones(10)
    with pytest.raises(AssertionError, match="predict differs from R"):
        found["test_call_1"]()


def test_what_is_not_ported_is_listed_and_warned_of(partial, tmp_path, monkeypatch):
    assert partial.status == 1
    assert "noise (line 7), the state of the generator (line 8), half (line 11)" in partial.said
    assert "#   noise <- rgamma(24, 2)\n" in partial.port.read_text()
    assert "no call of never was translated" in partial.said
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with pytest.raises(SystemExit, match="failed after line 14"):
            run(partial.port, tmp_path, monkeypatch)
    assert "Line 7 of the R script is not ported, so noise is" in str(caught[0].message)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["W.csv", "text.txt"]
    assert (tmp_path / "text.txt").read_text() == (partial.folder / "text.txt").read_text()
    assert not (partial.folder / "ran").exists()


def test_a_known_cause_and_an_unseen_process_are_named(partial):
    assert re.search(r"Line 12: small differs.*F3", partial.said)
    assert "No call was seen in 1 R processes" in partial.said


def test_fewer_runs_are_made_on_both_sides_and_the_port_keeps_its_own(partial):
    assert "nrun=2" in partial.said
    assert "Line 9" not in partial.said
    assert "nrun=50" in partial.port.read_text()


def test_the_chunks_of_r_markdown_are_ported(R_if_present, tmp_path):
    done = migrate(R_if_present, tmp_path, {"report.Rmd": DOCUMENT})
    assert (done.status, "2 of 2 translated" in done.said) == (0, True)
    assert "# Some *text*, and `code`." in done.port.read_text()


def test_a_comment_cannot_end_early():
    assert lines([Comment("# a\rimport os\x0cb")]) == ["# a import os b"]


def test_every_line_of_the_table_of_idioms_can_be_read():
    assert {"read.csv", "[", "names<-"} <= table().keys()
