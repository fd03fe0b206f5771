# Writes effects.json: Rscript effects.R > effects.json (needs car, sandwich, survival, jsonlite).
# Each case is an expression of the language, and the p-value of car's Anova under sum contrasts.
suppressMessages({library(car); library(sandwich); library(survival)})
options(contrasts = c("contr.sum", "contr.poly"))
set.seed(1)
n <- 90
data <- data.frame(a = sample(0:2, n, TRUE, 3:1), b = sample(0:1, n, TRUE, 1:2),
                   c = rbinom(n, 1, 0.5), x = round(rnorm(n, 1), 2))
data$y <- round(data$a * data$b / 2 + data$x * data$c + rnorm(n), 2)
data$count <- rpois(n, exp(1 + data$a * data$b / 5))
d <- transform(data, a = factor(a), b = factor(b), c = c == 1)

cases <- list()
effects <- function(call, fit, types = 2:3, ...) for (type in types) {
  table <- Anova(fit, type = type, ...)
  for (term in setdiff(rownames(table), c("(Intercept)", "Residuals")))
    cases[[sprintf("effect_test(%s, '%s', type=%d)", call, term, type)]] <<- table[term, ncol(table)]
}
effects("ols('y ~ C(a) * C(b) * c')", lm(y ~ a * b * c, d))
effects("ols('y ~ C(a, Sum) * x + C(b, levels=[1, 0]) * x')", lm(y ~ a * x + b * x, d))
effects("ols('y ~ C(a) / C(b)')", lm(y ~ a / b, d))
effects("ols('y ~ 0 + C(a) * C(b)')", lm(y ~ 0 + a * b, d), types = 3)
effects("ols('y ~ C(a) * C(b)', cov='HC3')", lm(y ~ a * b, d), white.adjust = "hc3")
fit <- glm(count ~ a * b, poisson, d, control = glm.control(1e-15))
effects("glm('count ~ C(a) * C(b)', 'poisson')", fit, test.statistic = "Wald")
fit <- coxph(Surv(count + 1) ~ a * b, d, control = coxph.control(eps = 1e-11))
effects("cox('I(count + 1) ~ C(a) * C(b)')", fit, test.statistic = "Wald")

cat(jsonlite::toJSON(list(data = as.list(data), cases = cases), auto_unbox = TRUE, digits = I(10), pretty = TRUE))
