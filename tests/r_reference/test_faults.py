"""R's side of the differences in docs/differences.md; the other tests pin ours.

If one of these fails, R has mended a fault or become stable, and the difference should go. The
calls that kill the R process (an incomplete start, factors larger than the target) are left out.
"""

import pytest

SET_UP = """
X <- outer(1:12, 1:8, function(i, j) 1 + (3*i*i + 7*j + i*j*j) %% 11) / 2
m <- nmf(X, 3, seed = 1); A <- basis(m); B <- coef(m); g <- gl(2, 4); b <- (1:12) / 12
fails <- function(call) inherits(try(call, silent = TRUE), "try-error")
moved <- function(x, y) max(abs(x - y)) > 1e-3
"""
FAULTS = {
    "F1 W step": "moved(nmf_update.KL.w(2 * X, A, B, nbterms = 1L)[, 3], A[, 3])",
    "F1 basis term": "moved(basis(nmf(X ~ b, 2, seed = 1))[, 3], b)",
    "F1 nndsvd": "moved(coef(nmf(X ~ g, 2, seed = 'nndsvd'))[3, ], g == 1)",
    "F2 blocks": "fails(nmf(diag(2) %x% matrix(1:4, 2), 2, seed = 1))",
    "F2 empty sample": "fails(nmf(cbind(X, 0), 2, seed = 1))",
    "F3 clip": "evar(nmf(X / 1000, 3, seed = 1), X / 1000) < 0.83",
    "F3 floor": "evar(nmf(X * 1e-12, 2, 'lee', seed = 1), X * 1e-12) < 0",
    "F4": "deviance(nmf(X, 3, 'pe-nmf', alpha = 1, beta = 0, seed = 1)) == 0",
    "F5": "is.nan(featureScore(rbind(c(1, 0), c(1, 1)))[1])",
    "F6": "!anyNA(nmf_update.euclidean.h(replace(X, 1, NA), A, B))",
    "F8": """identical(coef(nmfModel(`colnames<-`(A, c('a', 'b', 'c')),
        `rownames<-`(B, c('b', 'c', 'a'))))[1, ], B[2, ])""",
    "F9 scale": "{x <- nmfModel(A, B, model = 'NMFns'); moved(fitted(scale(x)), fitted(x))}",
    "F9 offset": """{x <- nmfModel(A, B, model = 'NMFOffset', offset = b)
        moved(fitted(x, W = 2 * A), fitted(x)) == FALSE}""",
    "F10 nndsvd": "fails(nmf(X, 1, seed = 'nndsvd'))",
    "F10 fcnnls": "fails(fcnnls(A, -X[, 1]))",
    "F10 w.init": "fails(nmf(X, 2, seed = list('ica', w.init = diag(2))))",
    "F11 deviance": "{s <- nmf(X, 3, 'snmf/r', seed = 1); moved(deviance(s, X), deviance(s))}",
    "F11 sparseness": "sparseness(1:3 * 1e200) > 1",
    "F12": "fails(nmf_update.KL.h(X, A, B, ncterms = 1))",
    "F13 rank": "nbasis(nmf(X, 2.9, seed = 1)) == 2",
    "F13 option": "!fails(nmf(X, 2, .options = list(trak = TRUE)))",
    "F14": "{set.seed(1); var(rmultinom(1e5, 2e9, c(1, 1))[1, ]) / (2e9 / 4) > 1.1}",
    # The BLAS decides which of these exact fits go wrong, but about a third always do.
    "F15": """{set.seed(1); x <- rmatrix(5, 8)
        min(fcnnls(x, x %*% rmatrix(8, 100)^4)$x) < -0.01}""",
}
# Each is a part of an answer, and the data on which a change of 1e-15 alters it.
DECIDED_BY_ROUNDING = {
    "ica": (
        "{set.seed(2); rmatrix(60, 12)}",
        "{set.seed(2); runif(720); basis(seed(V, 6, 'ica'))}",
    ),
    "nndsvd, tied values": ("diag(2) %x% X + 1", "basis(seed(V, 3, 'nndsvd'))"),
    "nndsvd, a zero value": ("X[, c(1, 2, 1, 2)]", "basis(seed(V, 3, 'nndsvd', densify = 'av'))"),
    "nndsvd, tied signs": ("matrix(c(3, 1, 1, 3), 2)", "basis(seed(V, 2, 'nndsvd'))"),
    "stationary": ("X", "niter(nmf(V, 1, 'KL', seed = 1, maxIter = 300))"),
    "connectivity": (
        "cbind(diag(2), 1) + 0.1",
        "niter(nmf(V, nmfModel(diag(2) + 1, cbind(diag(2), 1) + 0.1), 'lee', maxIter = 500))",
    ),
    "snmf": ("X", "niter(nmf(V, 2, 'snmf/r', seed = 1, eps_conv = 1e-6))"),
    "the draws of fcnnls": (
        "X",
        "{set.seed(1); for (k in 3:6) fcnnls(V[, 1:k], V[, 1:k]); runif(1)}",
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_r_still_has_each_fault_that_the_manual_lists(R, name):
    assert R.evaluate(f"local({{{SET_UP}\n{FAULTS[name]}}})") == 1


@pytest.mark.parametrize("name", DECIDED_BY_ROUNDING)
def test_r_differs_from_itself_under_a_change_in_the_last_digit(R, name):
    data, answer = DECIDED_BY_ROUNDING[name]
    assert (
        R.evaluate(f"""local({{{SET_UP}
        V <- {data}; answer <- function(V) {answer}; first <- answer(V)
        for (trial in 1:20) {{
            nudged <- V * (1 + 1e-15 * sin(trial * seq_along(V)))
            if (moved(answer(nudged), first)) return(TRUE)
        }}
        FALSE}})""")
        == 1
    )
