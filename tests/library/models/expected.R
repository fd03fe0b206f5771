# Writes expected.json: Rscript expected.R > expected.json (needs sandwich and survival).
# Each case is an expression of the language, and what R gives for it.
suppressMessages({library(sandwich); library(survival)})
set.seed(1)
n <- 60
d <- data.frame(x = round(rnorm(n), 3), z = round(runif(n), 3), g = rep(0:2, 20),
                id = sample(100 + 7 * (1:9), n, TRUE), w = sample(1:4, n, TRUE))
d$y <- round(1 + d$x + rnorm(n) * (1 + d$z), 3)
d$hit <- rbinom(n, 1, plogis(d$x - 0.3))
d$rare <- rbinom(n, 1, exp(-1.3 + 0.3 * d$z))
d$k <- rbinom(n, d$w, plogis(d$x / 2))
d$count <- rpois(n, d$w * exp(1 + d$x / 3))
d$time <- round(rweibull(n, 1.5, 5 * exp(-d$x / 2)), 4)
d$tied <- ceiling(d$time)
d$event <- rbinom(n, 1, 0.75)
d$year <- 1960 + 1:n
d$near <- d$x + round(rnorm(n), 3) * 1e-5
d$gappy <- replace(d$y, c(3, 17, 40), NA)
d$w0 <- replace(d$w, c(5, 6), 0)
new <- data.frame(x = c(-1, 0.5, 2), z = c(0.1, 0.5, 0.9), g = c(2, 0, 1), w = 1:3)
NEW <- "{'x': [-1, 0.5, 2], 'z': [0.1, 0.5, 0.9], 'g': [2, 0, 1]}"

numbers <- function(x) paste0("[", paste(ifelse(is.na(x), "NaN", sprintf("%.15g", x)), collapse = ","), "]")
object <- function(x, gap = " ") paste0("{", paste0('"', names(x), '": ', x, collapse = paste0(",", gap)), "}")
cases <- list()
case <- function(expression, ...) cases[[expression]] <<- object(lapply(list(...), numbers))
tight <- glm.control(1e-15, 200)
refit <- function(...) {  # R's standard errors use the weights of the step before the last
  call <- match.call(glm, sys.call()); call[[1]] <- glm; call$data <- quote(d); call$control <- tight
  for (again in 1:4) { fit <- eval(call); call$start <- coef(fit) }
  fit
}

linear <- function(expression, fit) {
  s <- summary(fit)
  case(expression, coef = coef(fit), se = sqrt(diag(vcov(fit))), vcov = vcov(fit), sigma = s$sigma,
       deviance = deviance(fit), df = fit$df.residual, r_squared = s$r.squared,
       adjusted_r_squared = s$adj.r.squared, loglik = logLik(fit), aic = AIC(fit),
       fitted = fitted(fit), residuals = residuals(fit))
}
linear("ols('y ~ x + z + C(g)')", lm(y ~ x + z + factor(g), d))
linear("ols('y ~ 0 + x + z', weights=w)", lm(y ~ 0 + x + z, d, weights = w))
linear("ols('gappy ~ x', weights=w0)", lm(gappy ~ x, d, weights = w0))
linear("ols('y ~ year + I(year**2) + I(year**3)')", lm(y ~ year + I(year^2) + I(year^3), d))
linear("ols('y ~ x + near')", lm(y ~ x + near, d))
term <- function(expression, fit, limits) {
  row <- coef(summary(fit))["x", ]
  case(expression, estimate = row[1], se = row[2], statistic = row[3], p_value = row[4],
       lower = limits["x", 1], upper = limits["x", 2])
}
fit <- lm(y ~ x + offset(z), d); term("ols('y ~ x', offset=z)['x']", fit, confint(fit))
fit <- refit(hit ~ x, binomial); term("glm('hit ~ x', 'binomial')['x']", fit, confint.default(fit))

robust <- list("ols('y ~ x + z'" = lm(y ~ x + z, d),
               "ols('y ~ x + z', weights=w" = lm(y ~ x + z, d, weights = w),
               "glm('hit ~ x + z', 'binomial'" = refit(hit ~ x + z, binomial),
               "glm('count ~ x', 'poisson', weights=w" = refit(count ~ x, poisson, weights = w),
               "glm('hit ~ x', 'binomial', link='probit'" = refit(hit ~ x, binomial("probit")))
for (call in names(robust)) for (type in paste0("HC", 0:3)) {
  case(sprintf("%s, cov='%s')", call, type), vcov = vcovHC(robust[[call]], type))
  case(sprintf("%s, cov='%s', cluster=id)", call, type),
       vcov = suppressWarnings(vcovCL(robust[[call]], d$id, type)))
}
fit <- lm(y ~ x + z, d); se <- sqrt(vcovCL(fit, d$id)["x", "x"])
case("ols('y ~ x + z', cluster=id)['x']", se = se, df = 8, p_value = 2 * pt(-abs(coef(fit)["x"] / se), 8))
fit <- lm(y ~ year + I(year^2), d); centred <- lm(y ~ I(year - 1990) + I((year - 1990)^2), d)
case("ols('y ~ year + I(year**2)', cov='HC3')['I(year ** 2)']", se = sqrt(vcovHC(centred)[3, 3]))

general <- function(expression, fit) {
  case(expression, coef = coef(fit), vcov = vcov(fit), deviance = deviance(fit), df = fit$df.residual,
       null_deviance = fit$null.deviance, loglik = logLik(fit), aic = AIC(fit), fitted = fitted(fit))
}
for (link in c("logit", "probit", "cloglog"))
  general(sprintf("glm('hit ~ x + z', 'binomial', link='%s')", link), refit(hit ~ x + z, binomial(link)))
for (link in c("log", "identity"))
  general(sprintf("glm('rare ~ z', 'binomial', link='%s')", link), refit(rare ~ z, binomial(link)))
general("glm('I(k / w) ~ x', 'binomial', weights=w)", refit(cbind(k, w - k) ~ x, binomial))
general("glm('hit ~ 0 + x', 'binomial', offset=z)", refit(hit ~ 0 + x + offset(z), binomial))
general("glm('hit ~ year + I(year**2)', 'binomial')", refit(hit ~ year + I(year^2), binomial))
general("glm('hit ~ x + near', 'binomial')", refit(hit ~ x + near, binomial))
general("glm('count ~ x + C(g)', 'poisson', offset=log(w))", refit(count ~ x + factor(g) + offset(log(w)), poisson))
general("glm('count ~ z', 'poisson', link='identity')", refit(count ~ z, poisson("identity")))
general("glm('time ~ x', link='log', weights=w)", refit(time ~ x, gaussian("log"), weights = w))
general("glm('y ~ x')", refit(y ~ x, gaussian))

hazards <- function(expression, formula, ...) {
  fit <- coxph(formula, d, control = coxph.control(eps = 1e-13, toler.chol = 1e-14), ...)
  case(expression, coef = coef(fit), vcov = vcov(fit), loglik = fit$loglik[2], aic = AIC(fit),
       null_deviance = -2 * fit$loglik[1], residuals = residuals(fit), events = fit$nevent)
}
hazards("cox('time ~ x + z', event=event)", Surv(time, event) ~ x + z)
hazards("cox('tied ~ x + C(g)', event=event)", Surv(tied, event) ~ x + factor(g))
hazards("cox('tied ~ x', event=event, ties='breslow')", Surv(tied, event) ~ x, ties = "breslow")
hazards("cox('tied ~ x', event=event, strata=g, offset=z)", Surv(tied, event) ~ x + strata(g) + offset(z))
hazards("cox('tied ~ year + I(year**2)')", Surv(tied) ~ year + I(year^2))

fit <- survreg(Surv(tied, event) ~ x + z, d, control = survreg.control(rel.tolerance = 1e-13))
slopes <- -coef(fit) / fit$scale
jacobian <- rbind(cbind(-diag(3) / fit$scale, -slopes), c(0, 0, 0, -1))
case("survival_regression('tied ~ x + z', event=event)", coef = c(slopes, -log(fit$scale)),
     vcov = jacobian %*% vcov(fit) %*% t(jacobian), shape = 1 / fit$scale, loglik = logLik(fit), aic = AIC(fit))
fit <- survreg(Surv(time, event) ~ x, d, dist = "exponential", control = survreg.control(rel.tolerance = 1e-13))
case("survival_regression('time ~ x', event=event, family='exponential')", coef = -coef(fit),
     vcov = vcov(fit), loglik = logLik(fit), aic = AIC(fit))

logrank <- function(expression, formula, df) {
  test <- survdiff(formula, d)
  case(expression, statistic = test$chisq, df = df, p_value = test$pvalue)
}
logrank("logrank_test(time, hit, event=event)", Surv(time, event) ~ hit, 1)
logrank("logrank_test(tied, id)", Surv(tied) ~ id, 8)
logrank("logrank_test(tied, g, event=event, strata=hit)", Surv(tied, event) ~ g + strata(hit), 2)

test <- anova(lm(y ~ x, d), lm(y ~ x + z + factor(g), d))
case("wald_test(ols('y ~ x + z + C(g)'), ['z', 'C(g)'])", statistic = test$F[2], df = test$Res.Df[2],
     df_numerator = 3, p_value = test$`Pr(>F)`[2])
case("wald_test(ols('y ~ year + I(year**2) + I(year**3)'))",
     statistic = summary(lm(y ~ poly(year, 3), d))$fstatistic[1])
fit <- robust[[3]]; gap <- coef(fit)[-1] - c(1, 0); statistic <- gap %*% solve(vcovHC(fit)[-1, -1], gap)
case("wald_test(glm('hit ~ x + z', 'binomial', cov='HC3'), null=[1, 0])", statistic = statistic, df = 2,
     p_value = pchisq(statistic, 2, lower.tail = FALSE))

fit <- lm(y ~ x * z + factor(g), d)
for (interval in c("confidence", "prediction")) {
  p <- predict(fit, new, interval = interval)
  case(sprintf("predict(ols('y ~ x * z + C(g)'), %s, interval='%s')", NEW, interval),
       estimate = p[, 1], lower = p[, 2], upper = p[, 3])
}
p <- predict(robust[[2]], new, interval = "prediction", weights = new$w)
case(sprintf("predict(ols('y ~ x + z', weights=w), %s, interval='prediction', weights=[1, 2, 3])", NEW), lower = p[, 2])
for (scale in c("link", "response")) {
  p <- predict(refit(count ~ x + offset(log(w)), poisson), new, type = scale, se.fit = TRUE)
  case(sprintf("predict(glm('count ~ x', 'poisson', offset=log(w)), %s, interval='confidence', scale='%s', offset=log([1, 2, 3]))",
               NEW, scale), estimate = p$fit, se = p$se.fit)
}
p <- predict(coxph(Surv(time, event) ~ x + z, d), new, reference = "zero", se.fit = TRUE)
case(sprintf("predict(cox('time ~ x + z', event=event), %s, interval='confidence', scale='link')", NEW),
     estimate = p$fit, se = p$se.fit)

cat(object(list(data = object(lapply(d, numbers), "\n"), cases = object(cases, "\n")), "\n"), "\n", sep = "")
