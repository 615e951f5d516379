# R's own parse of the script, and what each of its statements did. R runs the script as ever, and
# calls back after each statement. It needs capture.R and values.R.

script <- Sys.getenv("PYNMFR_SCRIPT")
Sys.unsetenv("PYNMFR_SCRIPT")  # the processes that it starts run other scripts
state <- NULL                   # of the generator, before the statement under way
written <- said <- character()  # by that statement: files, and the text of cat and message
sourced <- list()               # the outlines of the scripts that it read
DRAWING <- c(
    "nmf", "nmfEstimateRank", "randomize", "rmatrix", "rnmf", "syntheticNMF", "runif", "rnorm",
    "sample", "rmultinom"
)

# All that can be parsed of a file: Rscript runs it up to a fault in its syntax.
parsed <- function(path) {
    lines <- readLines(path, warn = FALSE)
    for (count in length(lines):0) {
        code <- tryCatch(parse(text = lines[seq_len(count)], keep.source = TRUE), error = identity)
        if (is.expression(code)) return(code)
    }
}

tree <- function(code) {
    trees <- function(items) lapply(unname(as.list(items)), tree)
    if (missing(code) || identical(code, quote(expr = ))) return(NULL)
    if (is.name(code)) return(list(name = as.character(code)))
    if (!is.call(code)) return(list(type = typeof(code), value = code, missing = anyNA(code)))
    if (identical(code[[1]], quote(`{`))) {
        return(list(block = statements(as.list(code)[-1], attr(code, "srcref")[-1])))
    }
    if (identical(code[[1]], quote(`function`))) {
        return(list(names = names(code[[2]]), defaults = trees(code[[2]]), body = tree(code[[3]])))
    }
    list(head = tree(code[[1]]), names = names(code)[-1], arguments = trees(as.list(code)[-1]))
}

statements <- function(code, places) {
    lapply(seq_along(code), function(i) list(
        tree = tree(code[[i]]), text = as.character(places[[i]]), lines = places[[i]][c(1, 3)]
    ))
}

outline <- function(code) {
    tokens <- utils::getParseData(code)
    comments <- tokens[tokens$token == "COMMENT", ]
    list(
        statements = statements(code, attr(code, "srcref")),
        comments = list(lines = comments$line1, texts = comments$text)
    )
}

workspace <- function() mget(ls(globalenv()), globalenv())
generator <- function() get0(".Random.seed", globalenv(), inherits = FALSE)

# A generator that R would seed by the clock during a statement is seeded so just before it.
prepare <- function() {
    draws <- done < length(code) && any(all.names(code[[done + 1L]]) %in% DRAWING)
    if (draws && is.null(generator())) set.seed(NULL)
    state <<- generator()
    written <<- said <<- character()
    sourced <<- list()
}

record <- function(statement, value, visible) {
    same <- function(one) identical(deparse(one), deparse(statement))
    position <- Position(same, as.list(code)[seq_along(code) > done])
    if (is.na(position)) return()
    done <<- done + position
    now <- workspace()
    is_new <- function(name) !name %in% names(known) || !identical(now[[name]], known[[name]])
    changed <- Filter(is_new, names(now))
    paths <- Filter(function(path) utils::file_test("-f", path), unique(written))
    copies <- vapply(paths, function(path) tempfile("written", folder), "")
    file.copy(paths, copies)
    is_assignment <- is.call(statement) && as.character(statement[[1]])[1] %in% c("<-", "=")
    found <- list(
        number = done, visible = visible, value = if (!is_assignment) portable(value),
        names = changed, values = lapply(unname(now[changed]), portable),
        before = state, after = generator(), folder = getwd(), said = paste(said, collapse = " "),
        written = paths, copies = basename(copies), sourced = sourced
    )
    known <<- now
    write_file(charToRaw(as_json(found)), sprintf("%09d.statement", done))
}

# Tells `note` the frame of each call of a base function, and whether the script itself made it.
watch <- function(name, note) {
    enter <- function() {
        if (is_recording) return()
        frame <- parent.frame()
        depth <- Position(function(one) identical(one, frame), sys.frames())
        is_scripts_own <- identical(topenv(sys.frame(sys.parents()[depth])), globalenv())
        tracingState(TRUE)  # an argument may itself call nmf
        note(frame, is_scripts_own)
    }
    suppressMessages(trace(name, as.call(list(enter)), print = FALSE, where = baseenv()))
}

note_file <- function(frame, is_scripts_own) {
    if (!isTRUE(grepl("^[wa]", frame$open)) || !isTRUE(nzchar(frame$description))) return()
    place <- normalizePath(dirname(frame$description), "/", FALSE)
    if (any(startsWith(place, normalizePath(c(folder, tempdir()), "/")))) return()
    written <<- c(written, file.path(place, basename(frame$description)))
}

note_text <- function(frame, is_scripts_own) {
    if (!is_scripts_own) return()
    given <- Filter(is.atomic, eval(quote(list(...)), frame))
    words <- unlist(lapply(given, as.character))
    said <<- c(said, paste(words, collapse = c(frame$sep, "")[1]))
}

note_source <- function(frame, is_scripts_own) {
    if (is_scripts_own && is.character(frame$file) && file.exists(frame$file)) {
        sourced[[frame$file]] <<- outline(parsed(frame$file))
    }
}

if (nzchar(script)) {
    whole <- parsed(script)
    write_file(charToRaw(as_json(outline(whole))), "script.outline")
    code <- lapply(whole, function(one) if (is.call(one)) utils::removeSource(one) else one)
    done <- 0L
    known <- list()
    is_recording <- FALSE
    for (name in c("file", "gzfile", "bzfile", "xzfile")) watch(name, note_file)
    for (name in c("cat", "message")) watch(name, note_text)
    watch("source", note_source)
    prepare()
    addTaskCallback(function(statement, value, ok, visible) {
        is_recording <<- TRUE
        asking <<- globalenv()  # what is asked of a fit here is not the script's asking
        keeping_state(suppressWarnings(try(record(statement, value, visible))))
        asking <<- NULL
        is_recording <<- FALSE
        prepare()
        TRUE
    })
}
