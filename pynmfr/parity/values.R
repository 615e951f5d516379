# Any value of a script, for values.py. It needs `write_file` of capture.R.

MOST_ITEMS <- 10000L  # the parts of one value; a list with more is a model of some kind, not data

portable <- function(value) {
    left <- MOST_ITEMS
    names_of <- function(names) if (length(names)) as.character(names)
    # Only a value that the port has to load is read back whole, from R's own format.
    stored <- function(x) {
        saveRDS(x, draft <- tempfile("whole", folder, ".rds"), compress = FALSE)
        basename(draft)
    }
    cells <- function(x) {
        if (is.factor(x)) return(list(type = "factor", codes = cells(unclass(x)), levels = levels(x)))
        if (is.character(x)) return(list(type = "character", cells = as.vector(x), missing = which(is.na(x))))
        list(type = typeof(x), file = write_file(as.double(x)))
    }
    one <- function(x) {
        is <- function(class) isS4(x) && methods::is(x, class)
        other <- list(kind = "other", class = class(x)[1])
        if ((left <<- left - 1L) < 0) return(other)
        if (is.null(x)) return(NULL)
        if (is("NMF") && !is("NMFfitXn") || is("NMFfitX")) {
            model <- if (is("NMFfitX") || is("NMFfit")) NMF::fit(x) else x
            parts <- list(W = NMF::basis(model), H = NMF::coef(model))
            if (is("NMFfitX")) parts$consensus <- unclass(NMF::consensus(x))
            list(kind = "fit", parts = one(parts), file = stored(x))
        } else if (inherits(x, "NMF.rank")) {
            list(kind = "fit", parts = one(unclass(x)[c("measures", "fit")]), file = stored(x))
        } else if (is("NMFList")) {
            list(kind = "fit", parts = one(list(fits = x@.Data)), file = stored(x))
        } else if (is("ExpressionSet")) {
            tables <- list(Biobase::exprs(x), Biobase::pData(x), Biobase::fData(x))
            list(kind = "ExpressionSet", parts = one(tables))
        } else if (isS4(x) || inherits(x, c("gg", "dendrogram", "Date", "POSIXt", "connection"))) {
            other
        } else if (is.data.frame(x)) {
            is_flat <- vapply(x, function(column) is.atomic(column) && is.null(dim(column)), NA)
            if (!all(is_flat)) return(other)
            list(kind = "frame", rows = cells(attr(x, "row.names")), columns = names(x),
                 cells = lapply(unname(as.list(x)), cells))
        } else if (is.list(x) && is.matrix(x)) {  # as sapply makes of lists
            one(sapply(seq_len(ncol(x)), function(j) x[, j], simplify = FALSE))
        } else if (is.list(x)) {
            list(kind = "list", names = names(x), items = lapply(unname(unclass(x)), one))
        } else if (!typeof(x) %in% c("logical", "integer", "double", "character")) {
            other
        } else if (is.matrix(x)) {
            list(kind = "matrix", shape = dim(x), cells = cells(x),
                 rows = names_of(rownames(x)), columns = names_of(colnames(x)))
        } else if (length(dim(x)) > 2) {
            other
        } else {
            list(kind = "vector", cells = cells(x), names = names_of(names(x)))
        }
    }
    tryCatch(one(value), error = function(error) list(kind = "other", class = class(value)[1]))
}
