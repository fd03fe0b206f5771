# Rscript prediction.R > prediction.json
set.seed(2)
made <- function(n, strength, size) {
  x <- round(rnorm(n), 1)
  z <- round(0.6 * x + rnorm(n), 1)
  data <- data.frame(x, z, u = round(50 + rnorm(n)), g = rep(0:2, length.out = n), f = sample(n) %% 4,
                     w = sample(3, n, TRUE), o = round(runif(n, -0.5, 0.5), 1))
  transform(data, y = round(strength * x + (g == 1) + rnorm(n), 2), b = rbinom(n, 1, plogis(strength * x)),
            k = rnbinom(n, size = 1.5, mu = size * exp(0.5 * x)), s = 1 * (x > 0.5))
}
tight <- glm.control(1e-13, 200)
# The limits of the second coefficient and its p-value, from the definition of the profile.
profiled <- function(fit) {
  design <- model.matrix(fit)
  base <- if (is.null(fit$offset)) 0 else fit$offset
  scale <- if (fit$family$family == "gaussian") summary(fit)$dispersion else 1
  df <- if (fit$family$family == "gaussian") fit$df.residual else Inf
  ratio <- function(b) (glm.fit(design[, -2], fit$y, fit$prior.weights, offset = base + b * design[, 2],
    family = fit$family, control = tight)$deviance - deviance(fit)) / scale
  limit <- function(side) uniroot(function(b) ratio(b) - qf(0.95, 1, df),
    sort(coef(fit)[2] + c(0, side * 2 * sqrt(vcov(fit)[2, 2]))), tol = 1e-10,
    extendInt = if (side < 0) "downX" else "upX")$root
  c(limit(-1), limit(1), pf(ratio(0), 1, df, lower.tail = FALSE))
}
answers <- function(data) {
  firth <- function(formula, ...) {
    fit <- logistf::logistf(formula, data, control = logistf::logistf.control(maxit = 5000, gconv = 1e-10, xconv = 1e-10),
      plcontrol = logistf::logistpl.control(maxit = 5000, lconv = 1e-10, xconv = 1e-10), ...)
    limits <- ifelse(fit$pl.iter[2, 1:2] < 5000, c(fit$ci.lower[2], fit$ci.upper[2]), NA)
    c(fit$coefficients[2], limits, fit$prob[2])
  }
  nb <- MASS::glm.nb(k ~ x + z + offset(o), data, weights = w, control = glm.control(1e-12, 200))
  X <- model.matrix(~ x + z + u + factor(g), data)[, -1]
  net <- function(y, family, alpha, rule, ...) {
    path <- glmnet::glmnet(X, y, family, alpha = alpha, thresh = 1e-14, ...)$lambda
    cv <- glmnet::cv.glmnet(X, y, family = family, alpha = alpha, lambda = path, foldid = data$f + 1, thresh = 1e-20, maxit = 1e7, ...)
    c(cv[[rule]], cv$cvm[cv$lambda == cv[[rule]]], as.vector(coef(cv, s = rule)))
  }
  stepped <- function(whole, direction, k = 2) {
    start <- if (direction == "forward") update(whole, . ~ 1, data = data) else whole
    found <- coef(step(start, formula(whole), direction = direction, k = k, trace = 0))
    ifelse(names(coef(whole)) %in% names(found), found[names(coef(whole))], 0)
  }
  linear <- lm(y ~ x + z + u + factor(g) + x:z, data)
  logistic <- glm(b ~ x + z + u + factor(g), binomial, data)
  counts <- glm(k ~ x + z + u + factor(g), poisson, data, weights = w, offset = o)
  list(data = as.list(data), answers = list(
    "limits(glm('b ~ x + z', 'binomial', firth=True, interval='profile')['x'])" = firth(b ~ x + z),
    "limits(glm('s ~ x + z + u', 'binomial', firth=True, interval='profile')['x'])" = firth(s ~ x + z + u),
    "limits(glm('b ~ x + z', 'binomial', interval='profile')['x'])[1:]" =
      profiled(glm(b ~ x + z, binomial, data, control = tight)),
    "limits(glm('b ~ x + z', 'binomial', link='probit', interval='profile')['x'])[1:]" =
      profiled(glm(b ~ x + z, binomial("probit"), data, control = tight)),
    "limits(glm('k ~ x + z', 'poisson', weights=w, offset=o, interval='profile')['x'])[1:]" =
      profiled(glm(k ~ x + z, poisson, data, weights = w, offset = o, control = tight)),
    "limits(glm('I(y + 9) ~ x + z', link='log', interval='profile')['x'])[1:]" =
      profiled(glm(I(y + 9) ~ x + z, gaussian("log"), data, control = tight)),
    "limits(glm('k ~ x + z', 'negative_binomial', weights=w, offset=o, interval='profile')['x'])[1:]" = profiled(nb),
    "counts(glm('k ~ x + z', 'negative_binomial', weights=w, offset=o))" =
      c(if (nb$theta < 1e8) c(nb$theta, nb$aic) else c(NA, NA), nb$deviance, nb$null.deviance, coef(nb), sqrt(diag(vcov(nb)))),
    "glm('k ~ x + z', 'negative_binomial', weights=w, offset=o, cov='HC0').se" = sqrt(diag(sandwich::sandwich(nb))),
    "tuned(penalized('y ~ x + z + u + C(g)', folds=f))" = net(data$y, "gaussian", 1, "lambda.min"),
    "tuned(penalized('y ~ x + z + u + C(g)', folds=f, alpha=0.4, penalty='1se', weights=w))" =
      net(data$y, "gaussian", 0.4, "lambda.1se", weights = data$w),
    "tuned(penalized('y ~ x + z + u + C(g)', folds=f, alpha=0))" = net(data$y, "gaussian", 0, "lambda.min"),
    "tuned(penalized('b ~ x + z + u + C(g)', 'binomial', folds=f))" = net(data$b, "binomial", 1, "lambda.min"),
    "tuned(penalized('b ~ x + z + u + C(g)', 'binomial', folds=f, alpha=0))" = net(data$b, "binomial", 0, "lambda.min"),
    "tuned(penalized('k ~ x + z + u + C(g)', 'poisson', folds=f, alpha=0.5, offset=o))" =
      net(data$k, "poisson", 0.5, "lambda.min", offset = data$o),
    "penalized('s ~ x + z + u + C(g)', 'binomial', penalty=0.01).coef" =
      as.vector(coef(glmnet::glmnet(X, data$s, "binomial", lambda = 0.01, thresh = 1e-20))),
    "stepwise(ols('y ~ x + z + u + C(g) + x:z')).coef" = stepped(linear, "backward"),
    "stepwise(ols('y ~ x + z + u + C(g) + x:z'), 'forward', 'bic').coef" = stepped(linear, "forward", log(nrow(data))),
    "stepwise(glm('b ~ x + z + u + C(g)', 'binomial'), 'both').coef" = stepped(logistic, "both"),
    "stepwise(glm('k ~ x + z + u + C(g)', 'poisson', weights=w, offset=o), 'forward').coef" = stepped(counts, "forward")
  ))
}
cases <- lapply(list(made(80, 0.6, 3), made(40, 1, 0.8), made(32, 0.3, 400)), answers)
cat(jsonlite::toJSON(cases, digits = I(9), na = "null"), "\n")
