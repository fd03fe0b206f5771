# Rscript meta_analysis.R > meta_analysis.json
suppressMessages(library(metafor))
set.seed(1)
bcg <- escalc("RR", ai = tpos, bi = tneg, ci = cpos, di = cneg, data = dat.bcg)
made <- function(k, tau2, spread) {
  v <- signif(exp(runif(k, -spread, spread)), 4)
  list(y = signif(rnorm(k, 0.3, sqrt(v + tau2)), 4), v = v)
}
designs <- expand.grid(k = c(2, 3, 12), tau2 = c(0, 1, 100), spread = c(0, 4))
sets <- c(list(list(y = c(bcg$yi), v = bcg$vi)), Map(made, designs$k, designs$tau2, designs$spread))
tight <- list(threshold = 1e-10, tol = 1e-12, stepadj = 0.5, maxiter = 1e4, tau2.max = 1e5)
answer <- function(set, method, test) {
  fit <- rma(set$y, vi = set$v, method = method, test = test, control = tight)
  limits <- predict(fit)
  c(fit$b, fit$se, fit$ci.lb, fit$pval, fit$tau2, fit$I2 / 100, fit$QE, fit$QEp,
    if (method == "EE") fit$ci.ub else limits$pi.ub)
}
options <- data.frame(
  method = c("REML", "REML", "ML", "DL", "DL", "PM", "SJ", "EE"),
  test = c("z", "knha", "z", "z", "knha", "z", "knha", "z")
)
cases <- lapply(sets, function(set) {
  answers <- Map(answer, list(set), options$method, options$test)
  c(set, list(answers = setNames(answers, paste(options$method, options$test))))
})
cat(jsonlite::toJSON(cases, digits = I(10)), "\n")
