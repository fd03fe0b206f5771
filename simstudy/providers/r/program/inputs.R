# Noting what the user's code reads: files, folders, packages and environment variables.

unwatched_file <- file
unwatched_expand <- path.expand
noted <- new.env()  # for each kind of input, the names since the last reply
written <- character()  # the files that the code has ever opened for writing
reported_packages <- character()
started_in <- getwd()
unwatched_depth <- 0  # above 0 while a package loads, whose reads are its own affair

# Packages that reach other programs or machines from compiled code.
OPAQUE_PACKAGES <- c("processx", "sys", "reticulate", "rJava", "JuliaCall", "DBI", "RODBC")

note <- function(kind, names) {
  if (!all(names %in% noted[[kind]])) noted[[kind]] <- union(noted[[kind]], names)
}

# A path as the code gave it, after the working folder of its time.
entry_of <- function(paths) enc2utf8(paste0(getwd(), "\n", unwatched_expand(paths)))

note_paths <- function(kind, paths) {
  if (unwatched_depth > 0 || !is.character(paths)) return()
  paths <- paths[!is.na(paths) & nzchar(paths) & paths != "stdin"]
  if (any(grepl("^(https?|ftps?)://", paths))) return(note_untracked("reads from the network"))
  paths <- sub("^file://", "", paths)
  if (length(paths)) note(kind, entry_of(paths))
}

note_connection <- function(path, mode) {
  if (!grepl("^(w|a[bt]?$)", mode[1])) note_paths("file", path)
  if (grepl("^[wa]|[+]", mode[1])) note_paths("written", path)
}

note_untracked <- function(action) if (unwatched_depth == 0) note("untracked", action)

note_variables <- function(names, caller) {
  kind <- if (is_users(caller)) "variable" else "package_variable"
  if (unwatched_depth == 0) note(kind, if (length(names)) as.character(names) else "*")
}

is_users <- function(frame) identical(topenv(frame), globalenv())

unwatched <- function(code) {
  unwatched_depth <<- unwatched_depth + 1
  on.exit(unwatched_depth <<- unwatched_depth - 1)
  code
}

# Make a function evaluate `first` in its own frame before anything else, as `trace` does.
prepend <- function(name, first, home = baseenv()) {
  original <- get0(name, home, inherits = FALSE)
  if (is.null(original)) return()  # some exist only on one system
  body(original) <- call("{", first, body(original))
  replace_function(name, original, home)
}

replace_function <- function(name, replacement, home = baseenv()) {
  unlockBinding(name, home)
  assign(name, replacement, home)
  lockBinding(name, home)
}

watch_inputs <- function() {
  for (name in c("file", "gzfile", "bzfile", "xzfile", "zstdfile", "unz", "fifo")) {
    prepend(name, bquote(.(note_connection)(description, open)))
  }
  # Readers written in C, such as data.table's and readr's, first pass the path through these.
  for (name in c("normalizePath", "path.expand")) {
    prepend(name, bquote(.(note_paths)("named", path)))
  }
  prepend("file.info", bquote(.(note_paths)("named", c(...))))
  prepend("file.exists", bquote(.(note_paths)("path", c(...))))
  for (name in c("list.files", "dir", "list.dirs")) {
    prepend(name, bquote(.(note_paths)(if (isTRUE(recursive)) "tree" else "folder", path)))
  }
  prepend("Sys.glob", bquote(.(note_paths)("folder", dirname(paths))))
  prepend("dir.exists", bquote(.(note_paths)("path", paths)))
  prepend("file.copy", bquote(.(note_paths)("file", from)))
  prepend("readRenviron", bquote(.(note_paths)("secret", path)))
  prepend("dyn.load", bquote(.(note_paths)("library", x)))
  prepend("Sys.getenv", bquote(.(note_variables)(x, parent.frame())))
  prepend("find.package", bquote(.(note)("package", as.character(package))))
  starts_subprocess <- bquote(.(note_untracked)("starts a subprocess"))
  for (name in c("system", "system2", "shell", "pipe")) prepend(name, starts_subprocess)
  for (name in c("url", "socketConnection", "curlGetHeaders")) {
    prepend(name, bquote(.(note_untracked)("reads from the network")))
  }
  when_loaded("parallel", function(home) prepend("mcfork", starts_subprocess, home))
  when_loaded("utils", function(home) {
    prepend("download.file", bquote(.(note_untracked)("reads from the network")), home)
  })
}

when_loaded <- function(package, change) {
  act <- function(...) {
    change(asNamespace(package))
    attached <- paste0("package:", package)
    if (attached %in% search()) change(as.environment(attached))
  }
  if (isNamespaceLoaded(package)) act() else setHook(packageEvent(package, "onLoad"), act)
}

# All that was noted since the last reply, and the folders and versions of newly loaded packages.
take_inputs <- function() {
  fresh <- setdiff(loadedNamespaces(), reported_packages)
  reported_packages <<- c(reported_packages, fresh)
  for (package in intersect(reported_packages, OPAQUE_PACKAGES)) {
    note("untracked", paste("uses the package", package))
  }
  written <<- union(written, noted$written)
  folder_of <- function(name) {
    if (name == "base") file.path(.Library, name) else getNamespaceInfo(name, "path")
  }
  inputs <- list(
    noted = as.list(noted),
    written = written,
    namespaces = reported_packages,
    folders = vapply(fresh, folder_of, "", USE.NAMES = FALSE),
    versions = vapply(fresh, getNamespaceVersion, "", USE.NAMES = FALSE),
    libraries = .libPaths(),
    started_in = started_in,
    own = c(R.home(), R.home("share"), R.home("etc"), tempdir(), private_folder)
  )
  rm(list = names(noted), envir = noted)
  rapply(inputs, enc2utf8, how = "replace")
}
