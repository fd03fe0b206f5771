# Rscript survival.R > survival.json
library(survival)
set.seed(1)
made <- function(n, digits) {
  x <- round(rnorm(n), 1)
  g <- rep(0:1, length.out = n)
  time <- round(rexp(n, exp(0.5 * x - 0.4 * g)), digits) + 10^-digits
  cause <- sample(0:2, n, TRUE, c(0.3, 0.5, 0.2))
  entry <- round(time * runif(n) * rbinom(n, 1, 0.6) - 10^-digits, digits)
  data.frame(x, g, time = round(time, digits), cause, d = 1 * (cause > 0), entry,
             w = round(runif(n, 0.2, 3), 1), s = sample(1:2, n, TRUE), id = sample(n / 3, n, TRUE))
}
answers <- function(data) with(data, {
  at <- sort(time)[length(time) / 2]
  point <- function(fit, k = 1) {
    s <- summary(fit, times = at)
    c(if (k == 1) s$surv else s$pstate[k], s$std.err[k], s$lower[k], s$upper[k])
  }
  model <- function(fit) c(coef(fit), vcov(fit), fit$loglik[2], residuals(fit)[1:4])
  tight <- coxph.control(eps = 1e-11, toler.chol = 1e-13)
  means <- summary(survfit(Surv(time, d) ~ g), rmean = at)$table
  risks <- survfit(Surv(time, factor(cause)) ~ 1)
  # Fleming and Harrington's statistic from its definition, since survdiff has no gamma.
  pooled <- survfit(Surv(time, d) ~ 1)
  before <- head(c(1, pooled$surv), -1)
  share <- sapply(pooled$time, function(t) mean(g[time >= t]))
  late <- with(pooled, {
    weight <- sqrt(before) * (1 - before)
    observed <- tapply(data$d * g, data$time, sum)
    spread <- n.event * share * (1 - share) * (n.risk - n.event) / pmax(n.risk - 1, 1)
    sum(weight * (observed - n.event * share)) / sqrt(sum(weight^2 * spread))
  })
  list(data = c(as.list(data), at = at), answers = list(
    "kaplan_meier(time, d, at=at)" = point(pooled),
    "kaplan_meier(time, d, at=at, interval='log-log')" =
      point(survfit(Surv(time, d) ~ 1, conf.type = "log-log")),
    "kaplan_meier(time, d, at=at, interval='plain')" =
      point(survfit(Surv(time, d) ~ 1, conf.type = "plain")),
    "cumulative_incidence(time, cause, at=at)" = point(risks, 2),
    "cumulative_incidence(time, cause, at=at, of=2)" = point(risks, 3),
    "cumulative_incidence(time, cause, at=at, of=2).estimate" =
      cmprsk::timepoints(cmprsk::cuminc(time, cause), at)$est[2],
    "rmst(time, g, d, until=at)" = c(diff(means[, "rmean"]), sqrt(sum(means[, "se(rmean)"]^2))),
    "logrank_test(time, g, d, rho=1).statistic" = survdiff(Surv(time, d) ~ g, rho = 1)$chisq,
    "logrank_test(time, id % 3, d, s, rho=0.5).statistic" =
      survdiff(Surv(time, d) ~ I(id %% 3) + strata(s), rho = 0.5)$chisq,
    "logrank_test(time, g, d, rho=0.5, gamma=1).z" = late,
    "logrank_test(time, g, d, rho=0.5, gamma=1, alternative='less').p_value" = pnorm(late),
    "cox('time ~ x + g', d, entry=entry)" = model(coxph(Surv(entry, time, d) ~ x + g, control = tight)),
    "cox('time ~ x + g', d, weights=w)" = model(coxph(Surv(time, d) ~ x + g, weights = w, control = tight)),
    "cox('time ~ x + g', d, weights=w, cov='classic', ties='breslow')" =
      model(coxph(Surv(time, d) ~ x + g, weights = w, robust = FALSE, ties = "breslow", control = tight)),
    "cox('time ~ x + g', d, cluster=id)" = model(coxph(Surv(time, d) ~ x + g, cluster = id, control = tight)),
    "cox('time ~ x + g', d, entry=entry, cov='HC0', ties='breslow')" =
      model(coxph(Surv(entry, time, d) ~ x + g, cluster = seq_along(d), ties = "breslow", control = tight)),
    "cox('time ~ x + g', d, entry=entry, weights=w, cluster=id, strata=s, offset=w / 4)" = model(coxph(
      Surv(entry, time, d) ~ x + g + strata(s) + offset(w / 4), weights = w, cluster = id, control = tight))
  ))
})
cases <- lapply(list(made(60, 3), made(60, 1), made(45, 0), made(18, 1)), answers)
cat(jsonlite::toJSON(cases, digits = I(9), auto_unbox = TRUE), "\n")
