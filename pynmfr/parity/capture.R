# Read by R before the user's script, after answers.R. It leaves a JSON file in `folder` for each
# outermost call of nmf and nmfEstimateRank. The script must not notice: nothing is put in its
# workspace, and no argument is evaluated sooner than NMF would, since it may draw random numbers.

folder <- Sys.getenv("PYNMFR_CAPTURE")
# The arguments that each function evaluates before anything else, in that order.
evaluated_first <- list(nmf = c("x", "rank", "method"), nmfEstimateRank = c("method", "x", "range"))
outermost <- NULL  # the call under way; NMF's forked workers inherit it
calls <- 0L
most_runs <- as.integer(Sys.getenv("PYNMFR_NRUN", NA))

# Each file appears whole, so that a killed script or another worker never leaves half of one.
write_file <- function(contents, name = NULL) {
    draft <- tempfile("draft", folder)
    writeBin(contents, draft, endian = "little")
    if (is.null(name)) name <- unname(tools::md5sum(draft))  # equal matrices then share a file
    file.rename(draft, file.path(folder, name))
    name
}

write_call <- function(call) write_file(charToRaw(as_json(call$found)), call$file)

described <- function(value, name) {
    refuse <- function(what) stop(name, " is ", what, call. = FALSE)
    inner <- function(item) described(item, name)
    is <- function(class) methods::is(value, class)
    if (is.null(value)) return(NULL)
    if (is.function(value)) refuse("an R function")
    if (is("NMFStrategy")) {
        known <- tryCatch(NMF::nmfAlgorithm(value@name, exact = TRUE), error = function(e) NULL)
        if (!identical(value, known)) refuse("an algorithm that was defined in R")
        value <- value@name
    }
    if (is("ExpressionSet")) value <- Biobase::exprs(value)
    if (is.data.frame(value)) value <- as.matrix(value)
    if (isS4(value) && NMF::is.nmf(value)) {
        model <- if (is("NMFfit") || is("NMFfitX")) NMF::fit(value) else value
        if (!class(model) %in% c("NMFstd", "NMFns", "NMFOffset")) refuse("of a class defined in R")
        if (NMF::nterms(model)) refuse("a model with fixed terms")
        slots <- attributes(model)[c("W", "H", "theta", "offset")]
        slots <- c(Filter(length, slots), model = class(model)[1])
        list(type = "model", slots = lapply(slots, inner))
    } else if (is.factor(value)) {
        list(type = "factor", cells = as.integer(value), levels = levels(value))
    } else if (is.matrix(value) && (is.numeric(value) || is.logical(value))) {
        list(type = "matrix", file = write_file(as.double(value)), shape = dim(value),
             rows = rownames(value), columns = colnames(value))
    } else if (is.numeric(value) || is.logical(value) || is.character(value)) {
        list(type = typeof(value), cells = as.vector(value))
    } else if (is.list(value) && !is.object(value)) {
        list(type = "list", names = names(value), items = lapply(unname(value), inner))
    } else {
        refuse(paste("an R object of class", class(value)[1]))
    }
}

# A formula as the values of its target and terms. NMF takes a term after a minus sign as added.
described_formula <- function(formula, data) {
    terms_in <- function(side) {
        is_sum <- is.call(side) && as.character(side[[1]])[1] %in% c("+", "-")
        if (is_sum) do.call(c, lapply(as.list(side)[-1], terms_in)) else list(side)
    }
    if (length(formula) < 3) stop("the formula has no target", call. = FALSE)
    target <- eval(formula[[2]], environment(formula))
    if (methods::is(target, "ExpressionSet")) data <- c(data, Biobase::pData(target))
    term <- function(code) {
        value <- eval(code, data, environment(formula))
        argument(deparse(code)[1], code, if (is.character(value)) factor(value) else value)
    }
    list(target = argument("x", formula[[2]], target), terms = lapply(terms_in(formula[[3]]), term))
}

argument <- function(name, code, value) {
    if (name == "rng" && isS4(value)) value <- rngtools::getRNG(value)
    is_variable <- is.name(code) && !startsWith(as.character(code), "..")
    list(name = name, variable = if (is_variable) as.character(code),
         value = described(value, if (nzchar(name)) name else "an argument"))
}

is_given <- function(name, frame) !eval(call("missing", as.name(name)), frame)

# Every argument as its name, its code and its value. By now NMF has evaluated them.
arguments_of <- function(call) {
    frame <- call$frame
    later <- setdiff(names(formals(getExportedValue("NMF", call$found$name))), "...")
    later <- Filter(function(name) is_given(name, frame), setdiff(later, call$first))
    values <- c(call$values, mget(later, frame))
    dots <- as.list(eval(quote(substitute(list(...))), frame))[-1]
    for (i in seq_along(dots)) {
        name <- paste0("", names(dots)[i])
        # A lone run never evaluates its back end. Only a name or NA can bear on the result.
        is_backend <- startsWith(name, ".pb")
        value <- if (!is_backend || !is.call(dots[[i]])) eval(call("...elt", i), frame)
        if (is_backend && !is.atomic(value)) value <- NULL
        values <- c(values, structure(list(value), names = name))
    }
    code <- c(call$code, lapply(later, function(name) NULL), dots)
    found <- list()
    if (inherits(values[["x"]], "formula")) {
        is_data <- names(values) %in% c("model", "data") & vapply(values, is.list, NA)
        found$formula <- described_formula(values[["x"]], do.call(c, unname(values[is_data])))
        values[is_data | names(values) == "x"] <- list(NULL)
    }
    found$arguments <- unname(Map(argument, names(values), code, values))
    found
}

# Hold a call to `most_runs`. nmf has nrun among its dots, which can only be replaced as a whole.
lower_nrun <- function(name, frame, is_survey) {
    if (name == "nmfEstimateRank") return(assign("nrun", min(frame$nrun, most_runs), frame))
    old <- list2env(mget("...", frame), parent = baseenv())
    names <- paste0(names(eval(quote(substitute(list(...))), frame))[-1], character(eval(quote(...length()), frame)))
    dots <- structure(lapply(sprintf("..%d", seq_along(names)), as.name), names = names)
    at <- c(which(names %in% c("nr", "nru", "nrun")), which(!nzchar(names))[3])[1]
    if (is.na(at) && !is_survey) return()
    given <- if (is.na(at)) formals(NMF::nmfEstimateRank)$nrun else eval(dots[[at]], old)
    dots[[if (is.na(at)) "nrun" else at]] <- min(given, most_runs)
    assign("...", eval(as.call(c(function(...) get("..."), dots)), old), frame)
}

enter <- function(name) {
    frame <- parent.frame()
    depth <- Position(function(one) identical(one, frame), sys.frames())
    caller <- sys.frame(sys.parents()[depth])
    # On a cluster, only NMF's own loop variable shows that this is one run of an outer call.
    if (!is.null(outermost) || exists("RNGobj", caller, inherits = FALSE)) return()
    first <- evaluated_first[[name]]
    given <- Filter(function(one) is_given(one, frame), first)
    code <- lapply(given, function(one) eval(call("substitute", as.name(one)), frame))
    tracingState(TRUE)  # an argument may itself call nmf
    values <- mget(given, frame)
    if (!is.na(most_runs)) lower_nrun(name, frame, is.vector(values$rank) && length(values$rank) > 1)
    if (!exists(".Random.seed", globalenv(), inherits = FALSE)) set.seed(NULL)
    home <- topenv(caller)
    shown <- sys.call(depth)
    shown[[1]] <- as.name(name)
    calls <<- calls + 1L
    call <- list(
        frame = frame, first = first, code = code, values = values,
        file = sprintf("%020.0f-%d-%09d.json", 1e6 * as.double(Sys.time()), Sys.getpid(), calls),
        found = list(
            name = name,
            text = deparse(shown, width.cutoff = 500L, nlines = 1L),
            package = if (isNamespace(home) && !isBaseNamespace(home)) getNamespaceName(home),
            before = get(".Random.seed", globalenv()),
            failure = "the script ended during this call"
        )
    )
    write_call(call)
    call$began <- proc.time()[["elapsed"]]
    outermost <<- call
}

leave <- function(result) {
    if (!identical(parent.frame(), outermost$frame)) return()
    call <- outermost
    on.exit(outermost <<- NULL)
    seconds <- proc.time()[["elapsed"]] - call$began
    call$found$failure <- if (is.null(result)) "it failed in R"
    call$found$after <- get0(".Random.seed", globalenv(), inherits = FALSE)
    if (!is.null(result)) {
        call$found <- c(call$found, keeping_state(suppressWarnings(tryCatch({
            options <- c("default.algorithm", "default.seed", "maxIter")
            options <- lapply(options, function(name) described(NMF::nmf.getOption(name), name))
            backend <- NMF::nmf.getOption("pbackend")
            options <- c(options, list(described(if (is.atomic(backend)) backend, "pbackend")))
            remember(result, call$file)
            measures <- if (inherits(result, "NMF.rank")) portable(summary(result))
            answers <- answers_of(result, seconds)
            c(arguments_of(call), list(options = options, answers = answers, measures = measures))
        }, error = function(error) list(obstacle = conditionMessage(error))))))
    }
    write_call(call)
}

# A package that imports NMF is loaded after this, and so gets the traced functions.
setHook(packageEvent("NMF", "onLoad"), function(...) {
    for (name in names(evaluated_first)) {
        suppressMessages(trace(
            name, as.call(list(enter, name)), as.call(list(leave, quote(returnValue()))),
            print = FALSE, where = asNamespace("NMF")
        ))
    }
})
