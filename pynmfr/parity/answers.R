# R's answer to a call, as JSON. Only base R and NMF can be counted on, so there is no jsonlite.

# Named lists become objects, matrices arrays of rows, and all else arrays, even of one item.
as_json <- function(x) {
    enclosed <- function(items, brackets = "[%s]") sprintf(brackets, paste(items, collapse = ","))
    if (is.null(x)) return("null")
    if (is.list(x)) {
        items <- vapply(x, as_json, "")
        if (is.null(names(x))) return(enclosed(items))
        return(enclosed(sprintf("%s:%s", quoted(names(x)), items), "{%s}"))
    }
    if (is.character(x)) return(enclosed(quoted(x)))
    cells <- sprintf("%.17g", as.double(x))
    cells[is.na(x)] <- "NaN"
    cells[is.infinite(x)] <- ifelse(x[is.infinite(x)] > 0, "Infinity", "-Infinity")
    enclosed(if (is.matrix(x)) apply(matrix(cells, nrow(x)), 1, enclosed) else cells)
}

# Text as UTF-8, also in the C locale. Control characters stay: the reader allows them.
quoted <- function(text) {
    text <- paste0(text)
    foreign <- Encoding(text) == "latin1" | !validUTF8(text)
    text[foreign] <- enc2utf8(text[foreign])
    text <- gsub('(["\\\\])', "\\\\\\1", text, useBytes = TRUE)
    Encoding(text) <- "UTF-8"
    sprintf('"%s"', text)
}

# The fits in any result, under the names that trial.py gives ours. Failed ranks are left out.
fits_by_name <- function(result, name = NULL) {
    if (methods::is(result, "NMFfit") || methods::is(result, "NMFfitX")) {
        return(structure(list(result), names = paste(name, collapse = ", ")))
    }
    if (!is.list(result)) return(list())
    is_survey <- inherits(result, "NMF.rank")
    parts <- if (is_survey) result$fit else result
    own <- if (!is_survey) make.unique(names(parts))
           else if (length(parts) > 1) paste("rank", names(parts))
    do.call(c, lapply(seq_along(parts), function(i) fits_by_name(parts[[i]], c(name, own[i]))))
}

answers_of <- function(result, seconds) {
    answer <- function(fit) {
        best <- NMF::minfit(fit)
        model <- NMF::fit(best)
        list(
            iterations = NMF::niter(best),
            rng = rngtools::getRNG(best),
            values = Filter(length, list(
                W = NMF::basis(model),
                H = NMF::coef(model),
                offset = if (methods::is(model, "NMFOffset")) model@offset,
                deviance = NMF::deviance(best),
                consensus = if (methods::is(fit, "NMFfitX")) unclass(NMF::consensus(fit)),
                labels = as.numeric(as.character(NMF::predict(best)))
            ))
        )
    }
    fits <- fits_by_name(result)
    if (!length(fits)) stop("it returned no fit", call. = FALSE)
    list(
        versions = c(as.character(getRversion()), as.character(utils::packageVersion("NMF"))),
        seconds = seconds,
        fits = lapply(fits, answer)
    )
}
