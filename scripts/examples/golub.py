"""Factorise the Golub leukaemia data, and show R's figures beside ours."""

import pandas as pd

from pynmfr import coef, consensus, deviance, esGolub, niter, nmf, runtime_all

golub = esGolub()
print(">>> fit = nmf(esGolub(), 3, seed=123456)")
fit = nmf(golub, 3, seed=123456)
print(f"here: {niter(fit)} iterations, deviance {deviance(fit):.6f}")
print("in R: 480 iterations, deviance 13806735.824879\n")
types = golub.pData["ALL.AML"].astype(str) + " " + golub.pData["Cell"].astype(str)
print(pd.crosstab(coef(fit).idxmax(), types, rownames=["component"], colnames=["leukaemia"]))

print("\n>>> runs = nmf(esGolub(), 4, nrun=30, seed=123456)")
runs = nmf(golub, 4, nrun=30, seed=123456)
print(f"30 runs in {runtime_all(runs)['elapsed']:.1f} s; a corner of their consensus:")
print(consensus(runs).iloc[:4, :4].round(2).to_string())
