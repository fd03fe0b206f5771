# The loop that calls a user's function in each row of a batch.

NO_ROW <- -1L
MOST_TRACEBACKS <- 20  # in one batch
MOST_WARNINGS <- 20  # in one replicate
# The first number chooses L'Ecuyer-CMRG, with inversion for normals and rejection for `sample`.
GENERATOR <- 10407L
RESTING_SEED <- c(GENERATOR, rep(12345L, 6))

callers <- new.env(parent = emptyenv())  # kept, since R compiles each one
seed_generator <- function(seed) user_globals$.Random.seed <- seed

call_function <- function(request) {
  name <- request$name
  close(open_progress())  # a mistake may have left a row there
  if (!identical(exposed_for, name)) expose(name)
  load_packages(needed_packages[[name]]$names, needed_packages[[name]]$optional)
  count <- length(request$rows)
  arguments <- lapply(request$arguments, rows_of, count)
  key <- paste(c(name, request$labels, request$keywords), collapse = "\n")
  if (is.null(callers[[key]])) callers[[key]] <- caller_of(request)
  seeds <- rbind(GENERATOR, matrix(request$seeds, ncol = count), deparse.level = 0)
  outcome <- each_row(callers[[key]], arguments, request$rows, seeds, request$notes_progress)
  if (name %in% strayed) note("code", names(sources))
  outcome$values <- pack(outcome$values)
  outcome
}

load_packages <- function(packages, optional = FALSE) {
  refuse <- function(error) if (!optional) mistake(error_text(error))
  for (package in setdiff(packages, loadedNamespaces())) {
    tryCatch(loadNamespace(package), error = refuse)
  }
}

# A function of the arguments and a row. Its call reads `welch(x, y)`, so that `substitute` and
# tracebacks show short names and not the data.
caller_of <- function(request) {
  symbols <- lapply(make.unique(c(request$name, request$labels))[-1], as.name)
  picks <- Map(
    function(symbol, place) bquote(.(symbol) <- .arguments[[.(place)]][[.row]]),
    symbols, seq_along(symbols)
  )
  call <- as.call(c(as.name(request$name), structure(symbols, names = request$keywords)))
  if (lacks_fixed_objects(globals[[request$name]], call)) {
    call$fixed_objects <- quote(.fixed_objects)
  }
  body <- as.call(c(quote(`{`), picks, quote(.arguments <- .row <- NULL), call))
  as.function(c(alist(.arguments = , .row = ), body), globalenv())
}

# Without those of its SimDesign script, a function would quietly take its default, usually NULL.
lacks_fixed_objects <- function(fun, call) {
  !is.null(globals[[".fixed_objects"]]) && "fixed_objects" %in% names(formals(fun)) &&
    !"fixed_objects" %in% names(match.call(fun, call))
}

# Handlers are set up once, and again after each error, since that costs as much as a cheap call.
each_row <- function(caller, arguments, rows, seeds, notes_progress) {
  values <- vector("list", length(rows))
  errors <- warnings <- character(length(rows))
  tracebacks <- list()
  progress <- open_progress()
  on.exit(close(progress))
  i <- 0L
  drew <- FALSE
  finish <- function() {
    if (session_touched && !is_open(progress)) progress <<- open_progress()
    end_seed <- user_globals$.Random.seed
    if (!drew) drew <<- !identical(end_seed, seeds[, i])
    restore_state()
    if (seed_was_set) refuse_reseeding(function() caller(arguments, i), end_seed)
  }
  run <- function() {
    while (i < length(rows)) {
      i <<- i + 1L
      if (notes_progress) {
        writeBin(rows[[i]], progress)
        flush.connection(progress)
      }
      user_globals$.Random.seed <- seeds[, i]
      values[i] <<- list(caller(arguments, i))
      finish()
    }
  }
  on_warning <- function(warning) {
    if (getOption("warn") >= 2) return()  # R makes an error of it
    if (unwatched_depth == 0 && getOption("warn") >= 0) {
      warnings[[i]] <<- with_line(warnings[[i]], paste("Warning:", one_line(warning)))
    }
    tryInvokeRestart("muffleWarning")
  }
  stack <- NULL
  on_error <- function(error) {
    if (inherits(error, "packageNotFoundError")) mistake(error_text(error))
    errors[[i]] <<- text <- error_text(error)
    if (length(tracebacks) < MOST_TRACEBACKS) tracebacks[[text]] <<- traceback_text(stack, text)
    stack <<- NULL
    finish()
  }
  on_condition <- function(condition) {
    if (inherits(condition, "error")) return(stack <<- sys.calls())
    if (inherits(condition, "simstudy_mistake")) return()
    # R would halt at `stop(warning)`, which is no error to its handlers.
    if (identical(sys.function(-1), stop)) stop(conditionMessage(condition))
    if (inherits(condition, "warning")) on_warning(condition)
  }
  while (i < length(rows)) {
    tryCatch(withCallingHandlers(run(), condition = on_condition), error = on_error)
  }
  writeBin(NO_ROW, progress)
  list(
    values = values, errors = pack_atomic(list(errors)), warnings = pack_atomic(list(warnings)),
    tracebacks = tracebacks, drew = drew
  )
}

# Each row is appended as its call starts, where it outlasts a hang or a crash.
open_progress <- function() unwatched_file(file.path(private_folder, "progress"), "wb")

# R gives the number of a closed connection to the next one that is opened.
is_open <- function(connection) {
  connection %in% getAllConnections() &&
    identical(attr(getConnection(connection), "conn_id"), attr(connection, "conn_id"))
}

note_seeding <- function(caller) {
  if (is.null(exposed_for) || unwatched_depth > 0) return()
  if (is_users(caller)) mistake("it calls set.seed", RESEEDING)
  seed_was_set <<- TRUE
}

RESEEDING <- paste(
  ", so replicates would repeat the same random numbers.",
  "Remove that, since each replicate is seeded for you"
)

# A package may set a seed and put the old one back. If not, two seeds end in the same state.
refuse_reseeding <- function(call_again, end_seed) {
  seed_generator(RESTING_SEED)
  try(suppressWarnings(call_again()), silent = TRUE)
  seed_was_set <<- FALSE
  is_same <- identical(user_globals$.Random.seed, end_seed)
  restore_state()
  if (is_same) mistake("it has a package call set.seed, as an argument `seed` does", RESEEDING)
}

one_line <- function(condition) {
  text <- enc2utf8(paste(conditionMessage(condition), collapse = " "))
  text <- trimws(gsub("\\s+", " ", iconv(text, "UTF-8", "UTF-8", sub = "byte")))
  if (nchar(text) > 500) paste0(substr(text, 1, 500), "...") else text
}

with_line <- function(text, line) {
  lines <- strsplit(text, "\n", fixed = TRUE)[[1]]
  paste(utils::head(union(lines, line), MOST_WARNINGS), collapse = "\n")
}

error_text <- function(error) {
  if (grepl("ANALYSEIF RAISED ERROR", one_line(error), fixed = TRUE)) {
    return("AnalyseIf skips this scenario. To leave it out, give the method a `where`")
  }
  if (!inherits(error, "packageNotFoundError")) return(paste("Error:", one_line(error)))
  sprintf(
    'the R package %s is not installed for the R in %s. Run install.packages("%s") there',
    error$package, R.home(), error$package
  )
}

# The calls between this program's last and the handlers of the error.
traceback_text <- function(stack, error) {
  first <- Position(function(call) identical(call[[1]], quote(caller)), stack, nomatch = 0)
  calls <- vapply(stack[seq_along(stack) > first], function(call) deparse(call, nlines = 1), "")
  calls <- calls[cumsum(grepl("^(\\.handleSimpleError|\\(function \\(condition\\))", calls)) == 0]
  lines <- c("Calls, the most recent last:", paste0("  ", utils::tail(calls, 30)), error)
  enc2utf8(paste(lines, collapse = "\n"))
}
