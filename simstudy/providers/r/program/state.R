# Starting every call from the state that loading left, so that no replicate affects another.

user_globals <- globalenv()
globals <- list()  # the values of the user's globals after loading
global_generics <- list()  # for each global, the generics that it could be a method of
snapshots <- list()  # for each global, the environments within it and what they held
session <- list()  # the options, search path, working folder and so on
session_touched <- FALSE
seed_was_set <- FALSE

exposed_for <- NULL  # the function whose globals are in place
watched <- list()  # the snapshots to compare after each of its calls
strayed <- character()  # the functions that have used a global which their code does not name
has_strayed <- FALSE

watch_state <- function() {
  touch <- function() if (unwatched_depth == 0) session_touched <<- TRUE
  changers <- c("Sys.setenv", "Sys.unsetenv", "Sys.setlocale", "setwd", "closeAllConnections")
  for (name in changers) prepend(name, as.call(list(touch)))
  for (name in c("q", "quit")) prepend(name, quote(stop("quit() was called", call. = FALSE)))
  prepend("set.seed", bquote(.(note_seeding)(parent.frame())))
  prepend("source", bquote(if (!missing(file)) .(note_source)(file, local)))
  load <- loadNamespace
  replace_function("loadNamespace", function(package, ...) {
    note("package", as.character(package)[[1]])
    while_loading(load(package, ...))
  })
}

# A package loads in whichever replicate a process runs first, so that must leave no trace in it.
while_loading <- function(code) {
  if (unwatched_depth > 0) return(invisible(code))
  seed <- globalenv()$.Random.seed
  before <- as.list(.Options)
  namespaces <- length(loadedNamespaces())
  on.exit(if (length(loadedNamespaces()) > namespaces) {
    if (!is.null(seed)) seed_generator(seed)
    set <- changed(as.list(.Options), before)
    session$options[names(set)] <<- set
    session$variables <<- all_variables()
  })
  invisible(unwatched(code))
}

all_variables <- function() as.list(unwatched(Sys.getenv()))

# The entries of `wanted` that `present` lacks or has otherwise.
changed <- function(wanted, present) {
  wanted[!vapply(names(wanted), function(name) identical(wanted[[name]], present[[name]]), NA)]
}

keep_state <- function() {
  # R's own tables of S4 classes and methods fill as they are used.
  names <- grep("^\\.(__|Random\\.seed$)", names(globalenv()), value = TRUE, invert = TRUE)
  globals <<- mget(sort(names, method = "radix"), globalenv())
  global_generics <<- lapply(names(globals), generics_of)
  snapshots <<- lapply(globals, snapshots_within)
  session <<- list(
    options = as.list(.Options), search = search(), folder = getwd(),
    variables = all_variables(), collation = Sys.getlocale("LC_COLLATE"),
    names = union(names(globalenv()), ".Random.seed")
  )
}

snapshots_within <- function(value) {
  found <- list()
  visit <- function(value) {
    if (inherits(value, c("classRepresentation", "refObjectGenerator"))) return()
    if (typeof(value) == "closure") visit(environment(value))
    if (typeof(value) == "list") for (part in unclass(value)) if (!missing(part)) visit(part)
    if (typeof(value) == "environment" && !is_shared(value) && !is_found(value)) {
      found[[length(found) + 1]] <<- taken <- snapshot(value)
      visit(taken$values)
      visit(parent.env(value))
    }
    for (part in attributes(value)) visit(part)
  }
  is_found <- function(place) any(vapply(found, function(one) identical(one$place, place), NA))
  visit(value)
  found
}

is_shared <- function(place) identical(place, emptyenv()) || identical(topenv(place), place)

snapshot <- function(place) {
  is_readable <- function(name) {
    !bindingIsActive(name, place) && !inherits(try(mget(name, place), silent = TRUE), "try-error")
  }
  all <- ls(place, all.names = TRUE)
  names <- as.character(Filter(is_readable, all))
  list(place = place, all = all, names = names, values = mget(names, place))
}

# Put in place the globals that a function's fingerprint covers. The others tell if they are used.
expose <- function(name) {
  visible <- if (name %in% strayed) names(globals) else reached[[name]]
  rm(list = intersect(names(globals), names(globalenv())), envir = globalenv())
  list2env(lapply(globals[visible], lent), globalenv())
  for (hidden in setdiff(names(globals), visible)) {
    makeActiveBinding(hidden, telltale(globals[[hidden]]), globalenv())
  }
  own <- list(place = globalenv(), all = session$names, names = visible, values = globals[visible])
  watched <<- c(list(own), unlist(snapshots[visible], recursive = FALSE, use.names = FALSE))
  exposed_for <<- name
}

# data.table changes a table in place, so calls get a copy, to be compared with the first.
lent <- function(value) if (inherits(value, "data.table")) data.table::copy(value) else value

telltale <- function(global) {
  force(global)
  delayedAssign("held", lent(global))
  function(value) {
    has_strayed <<- TRUE
    if (missing(value)) held else held <<- value
  }
}

# This runs after every call, so the usual case takes few steps.
restore_state <- function() {
  if (has_strayed) {
    has_strayed <<- FALSE
    strayed <<- c(strayed, exposed_for)
    for (kept in c(watched[1], unlist(snapshots, recursive = FALSE))) restore(kept)
    expose(exposed_for)
  }
  for (kept in watched) restore(kept)
  now <- list(parent.env(user_globals), .Options)
  if (session_touched || !identical(now, session$summary)) restore_session()
}

restore <- function(kept) {
  place <- kept$place
  now <- mget(kept$names, place, ifnotfound = list(NULL))
  if (length(names(place)) == length(kept$all) && identical(now, kept$values)) return()
  has_pointer <- "externalptr" %in% vapply(kept$values, typeof, "")
  if (has_pointer && !identical(place, globalenv()) && !".self" %in% kept$all) {
    mistake(
      "it keeps state between calls where that cannot be undone, as memoise does, so its results ",
      "could depend on the order of replicates. Compute the value at the top of the file, or ",
      "under parameters"
    )
  }
  rm(list = setdiff(names(place), kept$all), envir = place)
  list2env(lapply(changed(kept$values, now), lent), place)
  if (identical(place, globalenv()) && !all(names(globals) %in% names(place))) expose(exposed_for)
}

restore_session <- function() {
  for (name in setdiff(search(), session$search)) {
    suppressWarnings(detach(name, character.only = TRUE, force = TRUE))
  }
  for (name in setdiff(session$search, search())) {
    mistake("it detaches ", name, ", which later calls would then lack. Remove that call")
  }
  now <- as.list(.Options)
  added <- setdiff(names(now), names(session$options))
  options(c(changed(session$options, now), structure(vector("list", length(added)), names = added)))
  session$summary <<- list(parent.env(user_globals), as.pairlist(as.list(.Options)))
  if (session_touched) {
    variables <- all_variables()
    Sys.unsetenv(setdiff(names(variables), names(session$variables)))
    if (length(lost <- changed(session$variables, variables))) do.call(Sys.setenv, lost)
    Sys.setlocale("LC_COLLATE", session$collation)
    setwd(session$folder)
    session_touched <<- FALSE
  }
}
