# From the values that a batch of calls returned to a few long vectors, which returns.py reads.

# Groups the values by form. Those that R alone can tell apart go with their serialized originals.
pack <- function(values) {
  forms <- vapply(values, typeof, "")
  special <- !forms %in% c(ATOMIC, "NULL")
  special[!special] <- lengths(lapply(values[!special], attributes)) > 0
  forms[special] <- vapply(values[special], form_of, "")
  groups <- lapply(unique(forms), function(form) {
    places <- which(forms == form)
    own <- values[places]
    originals <- if (special[[places[[1]]]]) lapply(own, serialize, NULL, xdr = FALSE)
    c(
      list(form = form, places = places - 1L, originals = if (length(originals)) joined(originals)),
      if (form %in% ATOMIC) pack_atomic(own) else PACKERS[[form]](own)
    )
  })
  list(count = length(values), groups = groups)
}

ATOMIC <- c("double", "integer", "logical", "character")

form_of <- function(value) {
  if (is.list(value)) {
    if (inherits(value, "htest")) return("test")
    if (is.data.frame(value)) return("table")
    return(if (is.object(value) || !is.null(dim(value))) "object" else "list")
  }
  if (is.complex(value)) return("complex")
  if (!typeof(value) %in% ATOMIC || length(dim(value)) > 2) return("object")
  if (inherits(value, "integer64")) return("object")  # its doubles hold the bits of integers
  if (is.factor(value)) return("factor")
  if (length(dim(value)) == 2) return("matrix")
  if (inherits(value, "AsIs")) "vector" else "named"
}

joined <- function(vectors) {
  list(sizes = lengths(vectors), values = unlist(vectors, use.names = FALSE))
}

# Text is sent once for each word.
pack_atomic <- function(vectors) {
  packed <- joined(vectors)
  if (!is.character(packed$values)) return(packed)
  words <- unique(packed$values)
  list(sizes = packed$sizes, values = match(packed$values, words) - 1L, words = enc2utf8(words))
}

pack_bare <- function(values) pack(lapply(values, `attributes<-`, NULL))

pack_names <- function(values, names_of = names) {
  pack_atomic(lapply(lapply(values, names_of), as.character))
}

pack_lists <- function(values) {
  bare <- lapply(values, `attributes<-`, NULL)
  parts <- as.list(unlist(bare, recursive = FALSE))
  list(sizes = lengths(bare), names = pack_names(values), parts = pack(parts))
}

TEST_FIELDS <- c("estimate", "stderr", "conf.int", "statistic", "parameter", "p.value")

# For each field, its numbers in all the tests and their names.
pack_tests <- function(tests) {
  tests <- lapply(tests, unclass)
  parts <- unlist(tests, recursive = FALSE)
  owners <- rep.int(seq_along(tests), lengths(tests))
  pack_field <- function(name) {
    own <- which(names(parts) == name)
    own <- own[vapply(parts[own], is.numeric, NA)]
    numbers <- unlist(unname(parts[own]))
    sizes <- integer(length(tests))
    sizes[owners[own]] <- lengths(parts[own])
    list(sizes = sizes, values = as.double(numbers), names = pack_names(list(numbers)))
  }
  list(fields = Map(pack_field, TEST_FIELDS))
}

PACKERS <- list(
  "NULL" = function(values) NULL,
  complex = function(values) NULL,
  object = function(values) list(classes = pack_names(values, function(value) class(value)[[1]])),
  vector = function(values) list(bare = pack_bare(values)),
  named = function(values) list(bare = pack_bare(values), names = pack_names(values)),
  factor = function(values) list(bare = pack_bare(values), levels = pack_names(values, levels)),
  matrix = function(values) list(bare = pack_bare(values), shapes = joined(lapply(values, dim))),
  list = pack_lists,
  table = function(values) {
    labels <- function(table) if (is.character(given <- attr(table, "row.names"))) given
    c(pack_lists(values), list(labels = pack_names(values, labels)))
  },
  test = pack_tests
)
