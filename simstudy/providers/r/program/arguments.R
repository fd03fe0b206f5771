# From the arguments of a batch, as arguments.py lays them out, to a list with each row's value.

rows_of <- function(argument, count) {
  rows <- switch(argument$form,
    null = list(NULL),
    array = array_rows(argument),
    list = list_rows(argument, count),
    elements = in_pieces(rows_of(argument$items, sum(argument$sizes)), argument$sizes),
    table = lapply(list_rows(argument, count), as_table)
  )
  rows <- rep_len(rows, count)
  if (length(argument$originals) == 0) return(rows)
  load_packages(argument$packages)
  originals <- lapply(argument$originals, unserialize)
  chosen <- rep_len(argument$chosen, count)
  resampled <- c(FALSE, argument$resampled)[chosen + 1]
  whole <- chosen > 0 & !resampled
  rows[whole] <- originals[chosen[whole]]
  # A call may change an environment within a value, which no other row must see.
  shared <- whole & duplicated(chosen)
  rows[shared] <- lapply(argument$originals[chosen[shared]], unserialize)
  rows[resampled] <- Map(shaped_like, rows[resampled], originals[chosen[resampled]])
  rows
}

# A resample takes from its original the attributes that do not belong to single rows.
shaped_like <- function(value, original) {
  if (is.data.frame(original)) return(structure(as_table(value), class = class(original)))
  if (is.list(original)) return(value)
  if (is.factor(original)) {
    words <- as.character(value)
    return(factor(words, union(levels(original), words), ordered = is.ordered(original)))
  }
  lent <- attributes(original)
  lent <- lent[setdiff(names(lent), c("names", "dim", "dimnames", "tsp"))]
  if (inherits(original, c("ts", "table"))) lent$class <- NULL
  attributes(value) <- c(attributes(value), lent)
  if (is.matrix(value)) colnames(value) <- colnames(original)
  value
}

array_rows <- function(argument) {
  values <- argument$values
  values[is.na(values)] <- NA
  values <- switch(argument$type,
    number = values,
    truth = as.logical(values),
    text = argument$levels[values + 1],
    factor = structure(as.integer(values + 1), levels = argument$levels, class = "factor")
  )
  if (is.null(argument$sizes)) return(as.list(values))
  width <- if (is.null(argument$columns)) 1 else argument$columns
  rows <- in_pieces(values, argument$sizes * width)
  if (argument$type == "factor") return(lapply(rows, droplevels))
  if (is.null(argument$columns)) return(rows)
  Map(matrix, rows, argument$sizes, width, byrow = TRUE)
}

in_pieces <- function(values, sizes) {
  pieces <- seq_along(sizes)
  by <- structure(rep.int(pieces, sizes), levels = as.character(pieces), class = "factor")
  unname(split(values, by))
}

list_rows <- function(argument, count) {
  parts <- lapply(argument$parts, rows_of, count)
  rows <- if (length(parts)) .mapply(list, parts, NULL) else list(list())
  for (name in names(argument$absent)) {
    lacking <- rep_len(argument$absent[[name]], count)
    rows[lacking] <- lapply(rows[lacking], function(row) row[names(row) != name])
  }
  rows
}

as_table <- function(columns) {
  size <- if (length(columns)) NROW(columns[[1]]) else 0L
  structure(columns, class = "data.frame", row.names = .set_row_names(size))
}
