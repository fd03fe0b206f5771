# Rscript statistics_expected.R > statistics_expected.json  (R 4.6, base packages only)

data <- list(
  x = round(10 * sin((1:23)^2) + exp((1:23) / 8), 3),
  y = round(4 * cos((1:23)^3) + (1:23) / 3, 3),
  short = c(2.5, -1, 7, 3.25, 4, 0.5),
  tied = (1:23)^2 %% 7,
  coarse = (1:23) %/% 5,
  one = 3
)
data$gaps <- replace(data$x, c(2, 11), NA)
data$holes <- replace(data$y, c(1, 11, 23), NA)
data$far <- data$x + 1e9

winsorized <- function(v, g) pmin(pmax(v, sort(v)[g + 1]), sort(v)[length(v) - g])
trimmed <- function(v, trim, paired_with = NULL) {
  g <- floor(trim * length(v))
  h <- length(v) - 2 * g
  w <- winsorized(v, g) - if (is.null(paired_with)) 0 else winsorized(paired_with, g)
  shift <- if (is.null(paired_with)) 0 else mean(paired_with, trim = trim)
  estimate <- mean(v, trim = trim) - shift
  se <- sqrt((length(v) - 1) * var(w) / (h * (h - 1)))
  c(estimate, se, estimate + c(-1, 1) * qt(0.975, h - 1) * se, estimate / se, h - 1,
    2 * pt(-abs(estimate / se), h - 1))
}
fields <- function(...) {
  test <- t.test(...)
  estimate <- if (length(test$estimate) == 2) -diff(test$estimate) else test$estimate
  c(estimate, test$stderr, test$conf.int, test$statistic, test$parameter, test$p.value)
}

expected <- with(data, list(
  "mean(x)" = mean(x), "mean(gaps)" = mean(gaps), "sum(x)" = sum(x),
  "var(x)" = var(x), "var(far)" = var(far), "var(one)" = var(one), "sd(short)" = sd(short),
  "min(x)" = min(x), "max(x)" = max(x), "max(gaps)" = max(gaps), "length(gaps)" = length(gaps),
  "median(x)" = median(x), "median(short)" = median(short), "median(gaps)" = median(gaps),
  "quantile(x, [0, 0.1, 0.5, 0.975, 1])" = quantile(x, c(0, 0.1, 0.5, 0.975, 1)),
  "quantile(one, 0.3)" = quantile(one, 0.3), "iqr(short)" = IQR(short),
  "mad(x)" = mad(x), "mad(short)" = mad(short), "mad(gaps)" = mad(gaps),
  "mad(x, center=0, constant=1)" = mad(x, 0, 1),
  "trimmed_mean(x, 0.2)" = mean(x, trim = 0.2), "trimmed_mean(x, 0)" = mean(x),
  "trimmed_mean(short, 0.5)" = mean(short, trim = 0.5),
  "trimmed_mean(gaps, 0.2)" = mean(gaps, trim = 0.2),
  "any(gaps > 5)" = any(gaps > 5), "any(gaps > 99)" = any(gaps > 99), "any(x > 99)" = any(x > 99),
  "all(gaps > 5)" = all(gaps > 5), "all(gaps < 99)" = all(gaps < 99), "all(x < 99)" = all(x < 99),
  "cov(x, y)" = cov(x, y), "cov(far, y)" = cov(far, y), "cov(gaps, y)" = cov(gaps, y),
  "cor(x, y)" = cor(x, y),
  "cor(tied, coarse, method='spearman')" = cor(tied, coarse, method = "spearman"),
  "cor(gaps, y, method='spearman')" = cor(gaps, y, method = "spearman"),
  "cor(x, y, method='kendall')" = cor(x, y, method = "kendall"),
  "cor(tied, coarse, method='kendall')" = cor(tied, coarse, method = "kendall"),
  "cor(x, holes, method='kendall')" = cor(x, holes, method = "kendall"),
  "t_test(x)" = fields(x),
  "t_test(gaps, mu=2, alternative='less')" = fields(gaps, mu = 2, alternative = "less"),
  "t_test(x, short)" = fields(x, short),
  "t_test(gaps, holes, mu=-1, alternative='greater')" =
    fields(gaps, holes, mu = -1, alternative = "greater"),
  "t_test(x, short, equal_var=True)" = fields(x, short, var.equal = TRUE),
  "t_test(one, short, equal_var=True)" = fields(one, short, var.equal = TRUE),
  "t_test(x, y, paired=True, mu=1)" = fields(x, y, paired = TRUE, mu = 1),
  "t_test(gaps, holes, paired=True)" = fields(gaps, holes, paired = TRUE),
  "t_test(gaps, trim=0.2)" = trimmed(na.omit(gaps), 0.2),
  "t_test(x, y, paired=True, trim=0.1)" = trimmed(x, 0.1, y),
  "wald(mean(x), sd(x) / sqrt(23), df=22, null=3)" = fields(x, mu = 3)
))

as_json <- function(entries) {
  numbers <- function(v) {
    text <- sub("Inf", "Infinity", sprintf("%.17g", as.numeric(v)))
    paste(ifelse(is.na(v), "NaN", text), collapse = ", ")
  }
  paste0('    "', names(entries), '": [', sapply(entries, numbers), "]", collapse = ",\n")
}
cat('{\n  "data": {\n', as_json(data), '\n  },\n  "expected": {\n', as_json(expected), "\n  }\n}\n",
    sep = "")
