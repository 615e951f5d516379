# What a script asks of a fit that it has made: its clusters, features, summaries and maps. Each
# outermost such call joins the record of the call that made the fit. It needs capture.R.

ASKED <- c(
    "predict", "extractFeatures", "featureScore", "silhouette.NMF", "silhouette.NMFfitX", "summary",
    "summary.NMF.rank", "compare", "consensus", "cophcor", "dispersion", "purity", "entropy",
    "sparseness", "rss", "evar", "consensusmap", "basismap", "coefmap"
)
MOST_USES <- 50L  # of one call's fits; a loop that asks for more is asking the same again
makers <- list()  # by a fit's fingerprint: its call's file, and the keys that lead to it there
uses <- list()    # by a call's file: how many are recorded
asking <- NULL    # the frame of the outermost use under way

fingerprint <- function(x) {
    if (inherits(x, "NMF.rank")) return(digest::digest(x$measures))
    if (methods::is(x, "NMFfit") || methods::is(x, "NMFfitX")) {
        digest::digest(list(class(x)[1], NMF::basis(x), NMF::coef(x)))
    } else if (methods::is(x, "NMFList")) {
        digest::digest(lapply(x, fingerprint))
    }
}

remember <- function(result, file, keys = list()) {
    print <- fingerprint(result)
    if (is.null(print)) return()
    makers[[print]] <<- list(file = file, keys = keys)
    if (inherits(result, "NMF.rank")) {
        for (rank in names(result$fit)) {
            remember(result$fit[[rank]], file, c(keys, list(list(rank = as.integer(rank)))))
        }
    } else if (!methods::is(result, "NMFfitX") && methods::is(result, "NMFList")) {
        for (i in seq_along(result)) remember(result[[i]], file, c(keys, list(list(position = i))))
    }
}

enter_use <- function() if (is.null(outermost) && is.null(asking)) asking <<- parent.frame()

leave_use <- function(name, value) {
    frame <- parent.frame()
    if (!identical(frame, asking)) return()
    on.exit(asking <<- NULL)
    if (is.null(value)) return()
    keeping_state(tryCatch(record_use(name, frame, value), error = function(error) NULL))
}

record_use <- function(name, frame, value) {
    formal <- setdiff(names(formals(get(name, asNamespace("NMF")))), "...")
    given <- mget(Filter(function(one) is_given(one, frame), formal), frame)
    maker <- makers[[c(fingerprint(given[[1]]), "")[1]]]
    if (is.null(maker) || (count <- sum(uses[[maker$file]]) + 1L) > MOST_USES) return()
    uses[[maker$file]] <<- count
    dots <- if (exists("...", frame, inherits = FALSE)) eval(quote(list(...)), frame)
    given <- c(given[-1], dots)
    use <- list(
        name = sub("[.]NMF.*", "", name), keys = maker$keys, value = portable(value),
        names = names(given), arguments = lapply(unname(given), portable)
    )
    write_file(charToRaw(as_json(use)), sprintf("%s.use-%03d-%d", maker$file, count, Sys.getpid()))
}

setHook(packageEvent("NMF", "onLoad"), function(...) {
    for (name in ASKED) {
        try(silent = TRUE, suppressMessages(trace(
            name, as.call(list(enter_use)), as.call(list(leave_use, name, quote(returnValue()))),
            print = FALSE, where = asNamespace("NMF")
        )))
    }
})
