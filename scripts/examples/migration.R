library(NMF)
data(esGolub)

set.seed(7)
V <- exprs(esGolub)[sample(5000, 400), ]
res <- nmf(V, 3, "nsNMF", nrun = 10, seed = 123456, theta = 0.3, .options = "-p")

print(table(predict(res), esGolub$ALL.AML))
print(rownames(V)[extractFeatures(res, 2L)[[1]]])
print(c(deviance(res), cophcor(res)), digits = 12)
consensusmap(res, annCol = pData(esGolub)["ALL.AML"], labRow = NA, labCol = NA)
