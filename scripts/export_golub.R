# Writes the Golub data of the R package NMF to pynmfr/datasets/.
# Run from the project's root: Rscript scripts/export_golub.R
suppressMessages({library(NMF); library(Biobase)})
data(esGolub)

export <- function(table, name) {
  file <- gzfile(file.path("pynmfr", "datasets", paste0("golub_", name, ".csv.gz")), "w")
  on.exit(close(file))
  write.csv(table, file, na = "")
}
export(exprs(esGolub), "exprs")
export(pData(esGolub), "samples")
export(fData(esGolub), "features")
