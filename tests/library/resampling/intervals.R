# Makes intervals.json: Rscript intervals.R > intervals.json
library(boot)
set.seed(1)
skewed <- round(rexp(15), 2)
counts <- rpois(12, 2)

case <- function(x, statistic, resamples, confidence, strata = rep(1, length(x))) {
  both <- function(data, i) c(round(statistic(data[i], strata[i]), 6), round(var(data[i]) / length(i), 6))
  found <- boot(x, both, resamples, strata = strata)
  left <- sapply(seq_along(x), function(i) round(statistic(x[-i], strata[-i]), 6))
  size <- ave(left, strata, FUN = length)
  influence <- (size - 1) * (ave(left, strata) - left) / size
  limits <- function(type, L = influence) {
    tail(as.numeric(suppressWarnings(boot.ci(found, confidence, type, L = L))[[4]]), 2)
  }
  list(
    confidence = confidence, strata = strata, estimate = found$t0[1], variance = found$t0[2],
    resampled = found$t[, 1], variances = found$t[, 2], left_out = left,
    limits = list(
      normal = limits("norm"), basic = limits("basic"), percentile = limits("perc"),
      bc = limits("bca", c(-1, 1)), bca = limits("bca"), studentized = limits("stud")
    )
  )
}

cases <- list(
  whole_ranks = case(skewed, function(x, g) mean(x), 199, 0.95),
  interpolated = case(skewed, function(x, g) sd(x), 150, 0.9),
  ties = case(counts, function(x, g) mean(x), 120, 0.8),
  strata = case(skewed, function(x, g) mean(x[g == 1]) - mean(x[g == 2]), 250, 0.95, rep(1:2, c(5, 10)))
)
cat(jsonlite::toJSON(cases, auto_unbox = TRUE, digits = NA), "\n")
