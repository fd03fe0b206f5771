# The studies of benchmarks/causal.py, as a bare loop in the usual R packages.
# Usage: Rscript causal_peer.R REPLICATES NAME:N ...
# For each it prints the processor time of one replicate, then the means of what the study returns.
suppressMessages(library(splines))
instrumented <- function(n) {
  z1 <- rnorm(n); z2 <- rnorm(n); u <- rnorm(n); x <- 0.5 * z1 + 0.3 * z2 + u
  AER::ivreg(rnorm(n, x + u) ~ x | z1 + z2)
}
curve <- function(formula) function(n) {
  x <- rnorm(n); y <- rnorm(n, sin(x))
  predict(lm(formula, list(x = x, y = y)), list(x = 1))
}
imputed <- function(method, binary = FALSE) function(n) {
  z <- rnorm(n); x <- rnorm(n, 0.5 * z)
  if (binary) x <- as.numeric(x > 0)
  y <- rnorm(n, 0.5 * x + 0.5 * z)
  x[runif(n) < plogis(y - 1)] <- NA; z[runif(n) < 0.2] <- NA
  filled <- mice::mice(data.frame(x, z, y), method = c(method, "pmm", ""), printFlag = FALSE)
  found <- summary(mice::pool(with(filled, lm(y ~ x + z))), conf.int = TRUE)[2, ]
  c(found$estimate, found$std.error, found$conf.low < 0.5 && 0.5 < found$conf.high)
}
studies <- list(
  iv = function(n) sqrt(vcov(instrumented(n))[2, 2]),
  iv_robust = function(n) sqrt(sandwich::sandwich(instrumented(n), adjust = TRUE)[2, 2]),
  iv_clustered = function(n) sqrt(sandwich::vcovCL(instrumented(n), (1:n - 1) %/% 5, type = "HC1")[2, 2]),
  hac = function(n) {
    x <- rnorm(n); y <- rnorm(n, x)
    sqrt(sandwich::NeweyWest(lm(y ~ x), lag = 4, prewhite = FALSE)[2, 2])
  },
  match = function(n) {
    x <- rnorm(n); a <- rbinom(n, 1, plogis(x - 1))
    mean(x[MatchIt::matchit(a ~ x, distance = x, caliper = 0.2)$weights > 0])
  },
  poly = curve(y ~ poly(x, 3)), bs = curve(y ~ bs(x, df = 6)), ns = curve(y ~ ns(x, df = 4)), scale = curve(y ~ scale(x)),
  pmm = imputed("pmm"), norm = imputed("norm"), logistic = imputed("logreg", TRUE)
)
arguments <- commandArgs(TRUE)
count <- as.integer(arguments[1])
set.seed(1)
for (wanted in strsplit(arguments[-1], ":")) {
  one <- function(i) suppressWarnings(studies[[wanted[1]]](as.integer(wanted[2])))
  for (i in 1:2) one(i)  # loads the packages, and lets R compile
  seconds <- sum(system.time(values <- matrix(sapply(seq_len(count), one), ncol = count))[1:2])
  cat(seconds / count, rowMeans(values), "\n")
}
