# Rscript causal.R > causal.json
suppressMessages({library(AER); library(splines); library(MatchIt)})
set.seed(1)
n <- 40
d <- data.frame(w = rnorm(n), z1 = rnorm(n), z2 = rnorm(n), z3 = rnorm(n), g = rep(0:7, 5),
                k = rep(0:2, length.out = n), u = c(arima.sim(list(ar = 0.7), n)))
d <- round(within(d, {
  x <- z1 + 0.3 * z2 + k + u + rnorm(n)
  x2 <- z3 - z2 + u + rnorm(n)
  y <- x - x2 + w + u * (1 + abs(z1))
  far <- 1e4 + w
  tied <- round(2 * z1)
  gappy <- replace(x, c(3, 17), NA)
  weight <- runif(n, 0.5, 2)
}), 3)
new <- data.frame(x = c(-20, 0.3, 1, 15), w = c(0, 1, -9, 2), far = 1e4 + c(-5, 0, 1, 9),
                  tied = c(-9, 0, 1, 9), gappy = c(-20, 0.3, 1, 15))
summarised <- function(fit, v = vcov(fit)) list(coef = unname(coef(fit)), se = unname(sqrt(diag(v))))
newey <- function(fit, lag) NeweyWest(fit, lag = lag, prewhite = FALSE)

fits <- list()
for (lag in c(0, 3, 39)) {
  fit <- lm(y ~ x + w, d)
  fits[[sprintf('ols("y ~ x + w", cov="HAC", lags=%d)', lag)]] <- summarised(fit, suppressWarnings(newey(fit, lag)))
}
for (terms in c("1", "x + w", "gappy + far", "0 + z1")) {
  fit <- lm(as.formula(paste("u ~", terms)), d)
  fits[[sprintf('ols("u ~ %s", cov="HAC")', terms)]] <- summarised(fit, newey(fit, NULL))
}
fit <- lm(y ~ x, d, weights = weight)
fits[['ols("y ~ x", weights=weight, cov="HAC", lags=2)']] <- summarised(fit, newey(fit, 2))

covariances <- list(
  'cov="classic"' = vcov, 'cov="HC0"' = function(fit) vcovHC(fit, type = "HC0"),
  'cov="HC1"' = function(fit) vcovHC(fit, type = "HC1"),
  "cluster=g" = function(fit) vcovCL(fit, d[rownames(model.frame(fit)), "g"], type = "HC1"),
  'cov="HAC", lags=2' = function(fit) newey(fit, 2)
)
# Exogenous terms, endogenous ones and instruments
models <- list(c("1", "x", "z1"), c("w", "x + x2", "z1 + z2 + z3"), c("w", "gappy", "z2 + C(k)"),
               c("0", "x", "z1 + z2"))
as_formula <- function(...) as.formula(gsub("C(", "factor(", sprintf(...), fixed = TRUE))
for (m in models) for (option in names(covariances)) {
  covariance <- covariances[[option]]
  written <- sprintf('iv("y ~ %s + [%s ~ %s]", %s', m[1], m[2], m[3], option)
  fit <- ivreg(as_formula("y ~ %s + %s | %s + %s", m[1], m[2], m[1], m[3]), data = d)
  first_stage_f <- sapply(strsplit(m[2], " + ", fixed = TRUE)[[1]], USE.NAMES = FALSE, function(x) {
    stage <- lm(as_formula("%s ~ %s + %s", x, m[1], m[3]), d)
    waldtest(stage, lm(as_formula("%s ~ %s", x, m[1]), d), vcov = covariance(stage))$F[2]
  })
  fits[[paste0(written, ")")]] <- c(summarised(fit, covariance(fit)), list(sigma = fit$sigma, first_stage_f = first_stage_f))

  # LIML from its textbook definition, and its sandwiches as those of an exactly identified model
  X <- model.matrix(fit, "regressors"); Z <- model.matrix(fit, "instruments")
  Y <- cbind(fit$y, X[, !colnames(X) %in% colnames(Z)]); W <- X[, colnames(X) %in% colnames(Z), drop = FALSE]
  kappa <- min(Re(eigen(solve(crossprod(qr.resid(qr(Z), Y)), crossprod(if (ncol(W)) qr.resid(qr(W), Y) else Y)))$values))
  K <- X - kappa * qr.resid(qr(Z), X); y <- fit$y
  liml <- ivreg(y ~ 0 + X | 0 + K)
  classic <- liml$sigma^2 * solve(crossprod(K, X), tol = 0)
  fits[[paste0(written, ', kind="liml")')]] <- c(
    summarised(liml, if (identical(covariance, vcov)) classic else covariance(liml)), list(kappa = kappa))
}

bases <- c("poly(x, 3)", "poly(far, 4)", "poly(x, 2, raw=True)", "scale(gappy)", "bs(x)", "bs(gappy, df=6)",
           "bs(tied, df=4, degree=1)", "bs(x, knots=[2, 0, 0], degree=2)", "bs(x, 5, boundary=[-1, 3])",
           "ns(x)", "ns(far, 2)", "ns(gappy, df=5)", "ns(x, knots=[0, 1], boundary=[-1, 3])", "w * ns(x, 3)")
curves <- sapply(bases, simplify = FALSE, function(term) suppressWarnings({
  for (pair in list(c("[", "c("), c("]", ")"), c("True", "TRUE"), c("boundary", "Boundary.knots")))
    term <- gsub(pair[1], pair[2], term, fixed = TRUE)
  fit <- lm(as.formula(paste("y ~", term)), d)
  list(coef = unname(coef(fit)), predicted = unname(predict(fit, new)))
}))

matchings <- apply(expand.grid(share = c(0.2, 0.7), digits = c(0, 3), caliper = c(NA, 0.1)), 1, function(row) {
  treated <- rbinom(n, 1, row["share"]); score <- round(exp(round(rnorm(n, treated, 2), row["digits"]) / 3), 6)
  caliper <- if (!is.na(row["caliper"])) unname(row["caliper"])
  found <- suppressWarnings(matchit(treated ~ score, distance = score, caliper = caliper))
  list(score = score, treated = treated, caliper = row["caliper"], control = as.integer(found$match.matrix) - 1)
})
cat(jsonlite::toJSON(list(data = as.list(d), new = as.list(new), fits = fits, curves = curves, matchings = matchings),
                     digits = I(10), na = "null"), "\n")
