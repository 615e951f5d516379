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

# Containers. Only this script needs their packages, and the program zstd: the tests do not.
suppressMessages({library(SingleCellExperiment); library(edgeR); library(bit64)})
M <- matrix(c(9, 0, 2, 8, 1, 0), 3, dimnames = list(c("GA", "GB", "GC"), c("S1", "S2")))
genes <- data.frame(symbol = c("a", "b", "c"))
groups <- data.frame(group = factor(c("u", "v")), row.names = colnames(M))
se <- SummarizedExperiment(list(counts = M), rowData = genes, colData = groups)
ranged <- se
rowRanges(ranged) <- setNames(GRanges("1", IRanges(1:3, 9), symbol = genes$symbol), rownames(M))
assay(ranged, withDimnames = FALSE) <- unname(M)
sce <- SingleCellExperiment(list(counts = as(M, "CsparseMatrix"), doubled = 2 * M),
                            rowData = genes, colData = groups)
dge <- DGEList(M, genes = genes, group = groups$group)
study <- list(note = "x", data = list(counts = M))
framed <- data.frame(gene = rownames(M), Entrez_Gene_Id = c(7157, 1956, NA), M,
                     seen = as.Date("2024-02-29") + 0:2, row.names = NULL)
wide <- data.frame(S1 = as.integer64(M[, 1]), S2 = as.integer64(c(8, 1, NA)))
times <- data.frame(day = as.Date("2024-02-29"), at = as.POSIXct("2024-02-29 12:30", tz = "UTC"),
                    took = as.difftime(2, units = "hours"), n = as.integer64("9007199254740993"))
days <- structure(as.Date("2024-02-29") + 0:3, dim = c(2, 2))
fits <- list(lee = nmf(X, 2, "lee", seed = 1))
fits$deviance <- matrix(deviance(fits$lee))
save(se, ranged, sce, dge, study, framed, wide, times, days, fits,
     file = "containers.RData", compress = "xz")
saveRDS(study, "study.rds", compress = FALSE)
system("zstd -qf --rm study.rds && mv study.rds.zst study.rds")

# Each class of the package Matrix, beside the plain matrix that R makes of it.
general <- Matrix(c(1, 0, 2, 0, 3, 0, 4, 5, 6), 3, sparse = TRUE)
shapes <- list(general, forceSymmetric(general), forceSymmetric(general, "L"), triu(general),
               diagN2U(triu(general, 1) + Diagonal(3)))
classes <- list(Diagonal(3), Diagonal(x = 1:3 / 2), as(general, "denseMatrix"),
                sparseMatrix(c(1, 1), c(2, 2), x = 1:2, repr = "T"))
for (x in shapes) for (kind in c("dMatrix", "lMatrix", "nMatrix")) for (by in c("C", "R", "T"))
  classes <- c(classes, as(as(x, kind), paste0(by, "sparseMatrix")))
saveRDS(list(x = classes, plain = lapply(classes, as.matrix)), "classes.rds")

many <- list2env(c(setNames(as.list(1:2000), paste0("n", 1:2000)), list(M = M)))
save(list = ls(many), envir = many, file = "many.RData", compress = "xz")
