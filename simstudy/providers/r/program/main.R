# The program of an R process that runs the user's code. It needs no package.
# Usage: Rscript main.R PROGRAM_FOLDER PRIVATE_FOLDER MARKER
#
# Its names live apart from the global environment, which belongs to the user's code.

local(envir = new.env(parent = baseenv()), {
  started_with <- commandArgs(trailingOnly = TRUE)
  private_folder <- started_with[[2]]
  for (part in c("inputs", "code", "state", "arguments", "returns", "calls")) {
    sys.source(file.path(started_with[[1]], paste0(part, ".R")), environment())
  }

  # No connection stays open, since the user's code may close them all.
  request_waits <- function() {
    input <- file("stdin")
    on.exit(close(input))
    length(readLines(input, 1)) > 0
  }

  with_private_file <- function(name, mode, use) {
    connection <- unwatched_file(file.path(private_folder, name), mode)
    on.exit(close(connection))
    use(connection)
  }

  answer <- function(request) {
    reply <- tryCatch(
      if (is.null(request$name)) load_files(request) else call_function(request),
      simstudy_mistake = function(mistake) list(mistake = conditionMessage(mistake))
    )
    c(reply, list(inputs = take_inputs()))
  }

  watch_inputs()
  watch_state()
  while (request_waits()) {
    reply <- answer(with_private_file("request", "rb", unserialize))
    with_private_file("reply", "wb", function(to) serialize(reply, to, xdr = FALSE, version = 2))
    while (sink.number() > 0) sink()
    cat(started_with[[3]])
    flush(stdout())
  }
})
