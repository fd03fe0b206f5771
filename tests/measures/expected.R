# Makes expected.json: Rscript expected.R > expected.json
set.seed(1)
counts <- list(c(0, 20), c(1, 20), c(47, 1000), c(500, 1000), c(19, 20), c(20, 20), c(1, 1))
proportions <- lapply(counts, function(k) list(
  hits = k[1], count = k[2],
  wilson = as.numeric(suppressWarnings(prop.test(k[1], k[2], correct = FALSE))$conf.int),
  `clopper-pearson` = as.numeric(binom.test(k[1], k[2])$conf.int)
))
x <- round(rexp(60), 4)
jackknife <- function(f) {
  left <- sapply(seq_along(x), function(i) f(x[-i]))
  sqrt((length(x) - 1) * mean((left - mean(left))^2))
}
quantiles <- lapply(c(0.1, 0.5, 0.9), function(p) list(
  p = p, value = unname(quantile(x, p)),
  limits = sort(x)[qbinom(c(0.025, 0.975), length(x), p) + 0:1]
))
cat(jsonlite::toJSON(list(
  proportions = proportions, x = x, quantiles = quantiles,
  mean = c(mean(x), t.test(x)$stderr, t.test(x)$conf.int),
  variance = c(var(x), jackknife(var))
), auto_unbox = TRUE, digits = NA, pretty = TRUE), "\n")
