# Write the files in tests/io/samples that R makes. Run from the project's root with Rscript.
suppressMessages({library(NMF); library(Biobase); library(Matrix)})
nmf.options(pbackend = NA)
setwd("tests/io/samples")

X <- outer(1:6, 1:5, function(i, j) 1 + (3*i*i + 7*j + i*j*j) %% 11) / 2
g <- gl(2, 3)[1:5]
saveRDS(nmf(X ~ g, 2, seed = 1), "terms.rds", version = 2)
dimnames(X) <- list(c("NA", "007", "\u00e9", "d", "e", "f"), paste0("s", 1:5))
saveRDS(nmf(X, 2, seed = 1, .options = "t"), "tracked.rds")
saveRDS(nmf(X, 2, "nsNMF", theta = 0.3, maxIter = 70, nrun = 3, seed = 1), "runs.rds")
saveRDS(nmf(X, 2, "offset", nrun = 2, seed = 1, .options = "k"), "kept.rds", compress = "bzip2")
saveRDS(nmf(X, 2, "snmf/r", seed = 1), "snmf.rds", compress = "xz")
saveRDS(nmf(X, 2:3, nrun = 2, seed = 1), "survey.rds")

counts <- matrix(c(1L, NA, 3:6), 2, dimnames = list(c("a", "b"), c("x", "y", "z")))
saveRDS(counts, "counts.rds", compress = FALSE)
numbered <- matrix(c(1.5, NA), 2, 2, dimnames = list(c(99999L, 100000L), c(0.1 + 0.2, 1e5)))
frame <- data.frame(n = c(1L, NA), f = factor(c("u", "v")), row.names = c("a", "b"))
sparse <- sparseMatrix(c(1, 2), c(1, 3), x = c(5, 7))
named <- `dimnames<-`(sparse, dimnames(counts))
eset <- ExpressionSet(X, AnnotatedDataFrame(data.frame(g, row.names = colnames(X))))
others <- list(as.raw(1:3), compiler::cmpfun(function(x) lapply(x, function(y) y + 1)), sum, paste)
save(counts, numbered, frame, sparse, named, eset, others, file = "tables.RData")
save(counts, others, file = "one.RData")

# What R itself finds in the fits, for the tests to expect.
for (name in c("terms", "tracked", "runs", "kept", "snmf")) {
  x <- readRDS(paste0(name, ".rds"))
  best <- minfit(x)
  facts <- c(niter(best), residuals(best), nrun(x), getRNG(best)[3], fitted(fit(x)), consensus(x))
  cat(name, sprintf("%.17g", facts), "\n", file = "rds_facts.txt", append = name != "terms")
}
