# Loading the user's files, and finding the code that each of their functions can reach.

EXACT <- c("keepInteger", "keepNA", "showAttributes", "niceNames", "digits17")
# Code that mentions one of these may depend on a global's absence, which no read would show.
SEARCHES <- c("exists", "get0", "mget", "ls", "objects", "apropos", "eapply")
GROUP_GENERICS <- c("Math", "Ops", "Summary", "Complex", "matrixOps", "[", "[[", "$")

sources <- list()  # the bytes of each file that was run in the global environment
reached <- list()  # for each function, the globals that its code can reach
needed_packages <- list()  # for each function, those that its code names
following_sources <- FALSE  # whether the files are being loaded

mistake <- function(...) {
  stop(structure(list(message = paste0(...)), class = c("simstudy_mistake", "condition")))
}

load_files <- function(request) {
  options(device = function(...) grDevices::pdf(NULL))
  seed_generator(RESTING_SEED)
  offered <- character()
  following_sources <<- TRUE
  for (path in names(request$files)) {
    defined <- run_file(path, request$files[[path]])
    for (name in intersect(defined, names(offered))) {
      mistake(name, " is defined in both ", offered[[name]], " and ", path, ". Rename one")
    }
    offered[defined] <- path
  }
  following_sources <<- FALSE
  # Compiling what follows would take longer than running it.
  compiling <- compiler::enableJIT(0)
  on.exit(compiler::enableJIT(compiling))
  keep_state()
  offered <- Filter(function(name) is.function(globals[[name]]), as.character(names(offered)))
  c(describe(offered[!startsWith(offered, ".")]), list(sources = sources))
}

# A file that `source` runs elsewhere, or within a call, counts as data: by its whole content.
note_source <- function(path, local) {
  is_file <- is.character(path) && length(path) == 1 && utils::file_test("-f", path)
  if (following_sources && unwatched_depth == 0 && isFALSE(local) && is_file) {
    from <- unwatched_file(path, "rb")
    on.exit(close(from))
    sources[[entry_of(path)]] <<- readBin(from, "raw", file.size(path))
  }
}

# Gives the names that the file's own statements assign.
run_file <- function(path, bytes) {
  sources[[path]] <<- bytes
  if (!validUTF8(rawToChar(bytes))) mistake(path, " is not in UTF-8. Save it in that encoding")
  refuse <- function(where) function(error) {
    mistake(path, " could not be loaded:\n", where, error_text(error))
  }
  statements <- tryCatch(statements_of(path), error = refuse(""))
  for (statement in statements) {
    where <- paste0("line ", statement$line, ": ")
    tryCatch(eval(statement$code, globalenv()), error = refuse(where))
  }
  unique(unlist(lapply(statements, `[[`, "target")))
}

# A SimDesign script is read up to the statement that would run its whole simulation.
statements_of <- function(path) {
  text <- iconv(rawToChar(sources[[path]]), "UTF-8", "UTF-8", sub = "byte")
  lines <- strsplit(sub("^\ufeff", "", text), "\r\n|\r|\n")[[1]]
  code <- parse(text = lines, keep.source = FALSE, srcfile = basename(path), encoding = "UTF-8")
  places <- attr(parse(text = lines, keep.source = TRUE, encoding = "UTF-8"), "srcref")
  statements <- lapply(seq_along(code), function(i) {
    list(code = code[[i]], target = target_of(code[[i]]), line = places[[i]][[1]])
  })
  last <- Position(function(statement) !is.null(simulation_in(statement$code)), statements)
  if (is.na(last)) return(statements)
  statements[[last]]$code <- simulation_setup(simulation_in(statements[[last]]$code))
  statements[[last]]$target <- NULL
  statements[seq_len(last)]
}

is_call_of <- function(code, names) {
  if (!is.call(code)) return(FALSE)
  head <- code[[1]]
  if (is.call(head) && identical(head[[1]], quote(`::`))) head <- head[[3]]
  is.name(head) && as.character(head) %in% names
}

target_of <- function(code) {
  is_assignment <- is_call_of(code, c("<-", "=", "<<-")) && !is.call(code[[2]])
  if (is_assignment) as.character(code[[2]])
}

value_of <- function(code) if (is.null(target_of(code))) code else code[[3]]

# The call that would run a simulation, also within another such as `system.time`, or else NULL.
simulation_in <- function(code) {
  if (is_call_of(code, c("runSimulation", "runArraySimulation", "SimSolve"))) return(code)
  if (!is.call(code) || is_call_of(code, c("function", "if", "quote"))) return(NULL)
  Find(Negate(is.null), lapply(as.list(code), simulation_in))
}

# What SimDesign would have given the script's functions: its packages and its fixed objects.
simulation_setup <- function(call) {
  bquote({
    base::lapply(.(call[["packages"]]), base::library, character.only = TRUE)
    .fixed_objects <- .(call[["fixed_objects"]])
  })
}

describe <- function(offered) {
  statements <- unlist(lapply(names(sources), statements_of), recursive = FALSE)
  defines <- vapply(statements, is_definition, NA)
  # The other statements can change anything, such as an option, so they count for every function.
  setup <- lapply(statements[!defines], `[[`, "code")
  common <- c(words_in(lapply(setup, value_of)), Filter(is_reached_unnamed, names(globals)))
  words <- lapply(globals, function(value) if (is.function(value)) words_in(code_of(value)))
  for (name in offered) {
    reached[[name]] <<- reachable(c(name, common), words)
    needed_packages[[name]] <<- packages_in(globals[reachable(name, words)])
  }
  # A new S3 method may be one for a generic inside a package, where no earlier run looked.
  dotted <- grep(".[.].", names(Filter(is.function, globals)), value = TRUE)
  used <- globals[unique(unlist(reached))]
  list(
    functions = lapply(structure(offered, names = offered), function(name) {
      defaults <- formals(args(globals[[name]]))
      list(defaults = lapply(as.list(defaults), deparse1), reached = reached[[name]])
    }),
    contents = lapply(used, content_of),
    settings = enc2utf8(c(deparse(setup, control = EXACT), dotted, unwatched(settings())))
  )
}

# Whether a statement only defines a function, which then stays as it was defined.
is_definition <- function(statement) {
  if (is.null(statement$target) || !is_call_of(statement$code[[3]], "function")) return(FALSE)
  identical(eval(statement$code[[3]], globalenv()), globals[[statement$target]])
}

code_of <- function(fun) list(formals(fun), body(fun))

content_of <- function(value) {
  is_plain <- is.function(value) && identical(environment(value), globalenv())
  if (is_plain) return(charToRaw(enc2utf8(deparse1(value, "\n", control = EXACT))))
  serialize(value, NULL, version = 2)
}

# What decides results beside the code, including the files that R read as it started.
settings <- function() {
  startup <- c(
    Sys.getenv(c("R_ENVIRON", "R_ENVIRON_USER", "R_PROFILE", "R_PROFILE_USER")),
    file.path(R.home("etc"), c("Renviron.site", "Rprofile.site")),
    startup_files
  )
  lines <- lapply(startup[utils::file_test("-f", startup)], readLines, warn = FALSE)
  c(R.version.string, search(), Sys.getlocale("LC_COLLATE"), deparse(unname(lines)))
}
startup_files <- file.path(rep(c(started_in, "~"), each = 2), c(".Renviron", ".Rprofile"))

# The names in some code, and in its text, which may be a formula or the name of a function.
words_in <- function(code) {
  if (is.name(code)) return(as.character(code))
  if (is.character(code)) return(c(code, unlist(strsplit(code, "[^[:alnum:]._]+"))))
  if (is.call(code) || is.list(code)) unique(unlist(lapply(as.list(code), words_in)))
}

# A global that masks another function, or is an S3 method, is used by code that never names it.
is_reached_unnamed <- function(name) {
  masks <- is.function(globals[[name]]) && exists(name, parent.env(globalenv()), mode = "function")
  masks || (is.function(globals[[name]]) && any(vapply(generics_of(name), is_generic, NA)))
}

generics_of <- function(name) {
  dots <- gregexpr(".", name, fixed = TRUE)[[1]]
  if (any(dots > 1)) substring(name, 1, dots[dots > 1] - 1) else character()
}

is_generic <- function(name) {
  fun <- get0(name, parent.env(globalenv()), mode = "function")
  if (is.null(fun)) return(name %in% GROUP_GENERICS)
  is.primitive(fun) || any(c("UseMethod", "standardGeneric", ".Internal") %in% all.names(body(fun)))
}

reachable <- function(mentioned, words) {
  found <- character()
  repeat {
    if (any(SEARCHES %in% mentioned)) return(names(globals))
    is_method <- vapply(global_generics, function(generics) any(generics %in% mentioned), NA)
    more <- names(globals)[names(globals) %in% mentioned | is_method]
    if (length(more) == length(found)) return(found)
    found <- more
    mentioned <- union(mentioned, unlist(words[found]))
  }
}

# The packages that some functions name. Those that test for a package may do without it.
packages_in <- function(values) {
  named <- function(code) {
    if (is_call_of(code, c("::", ":::"))) return(as.character(code[[2]]))
    is_library <- is_call_of(code, "library") && length(code) == 2 && !is.call(code[[2]])
    if (is_library) return(as.character(code[[2]]))
    if (is.call(code) || is.list(code)) unlist(lapply(as.list(code), named))
  }
  code <- lapply(Filter(is.function, values), code_of)
  tests <- c("require", "requireNamespace")
  list(names = unique(named(code)), optional = any(tests %in% words_in(code)))
}
