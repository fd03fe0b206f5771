# Makes classical_tests.json with R 4.6: Rscript classical_tests.R > classical_tests.json
set.seed(1)
options(warn = -1)
numbers <- function(v) paste0("[", paste(ifelse(is.na(v), "NaN", sub("Inf", "Infinity", sprintf("%.13g", v))), collapse = ","), "]")
object <- function(parts) paste0("{", paste0('"', names(parts), '":', parts, collapse = ","), "}")
fields <- function(test) {
  if (is.null(test) || is.na(test$p.value)) return("null")
  found <- c(statistic = unname(test$statistic), p_value = test$p.value,
             estimate = unname(test$estimate), lower = test$conf.int[1], upper = test$conf.int[2],
             df = unname(rev(test$parameter)[1]),
             df_numerator = if (length(test$parameter) == 2) unname(test$parameter[1]))
  object(sapply(found, function(value) gsub("[][]", "", numbers(value))))
}
lines <- c()
case <- function(data, calls) {
  answers <- sapply(calls, function(call) fields(tryCatch(eval(call, data), error = function(e) NULL)))
  names(answers) <- gsub('"', "'", names(calls))
  lines <<- c(lines, paste0('{"data":', object(sapply(data, numbers)), ',"answers":', object(answers), "}"))
}
sided <- function(text, call) {
  calls <- setNames(list(call), paste0(text, ")"))
  for (side in c("less", "greater")) {
    call$alternative <- side
    calls[[sprintf('%s, alternative="%s")', text, side)]] <- call
  }
  calls
}
levene <- function(y, g, centre) {
  kept <- complete.cases(y, g)
  y <- y[kept]; g <- g[kept]
  oneway.test(abs(y - ave(y, g, FUN = centre)) ~ g, var.equal = TRUE)
}
brown_forsythe <- function(y, g) {
  kept <- complete.cases(y, g)
  y <- y[kept]; g <- g[kept]
  n <- tapply(y, g, length)
  terms <- (1 - n / sum(n)) * tapply(y, g, var)
  f <- sum(n * (tapply(y, g, mean) - mean(y))^2) / sum(terms)
  df <- c(length(n) - 1, sum(terms)^2 / sum(terms^2 / (n - 1)))
  list(statistic = f, parameter = df, p.value = pf(f, df[1], df[2], lower.tail = FALSE))
}
signs <- function(x, ...) {
  x <- x[!is.na(x) & x != 0]
  if (length(x)) binom.test(sum(x > 0), length(x), ...)[c("statistic", "p.value")] else list(p.value = 1)
}
# Values are multiples of a power of two, so that their differences tie exactly or not at all.
draw <- function(n, grain, mean = 0) round(rnorm(n, mean) * grain) / grain
holes <- function(v) replace(v, sample(length(v), length(v) %/% 10), NA)
for (n in c(2, 3, 4, 5, 7, 9, 10, 12, 20, 49, 50, 80)) for (grain in c(1, 4, 1024)) {
  x <- draw(n, grain, 0.4)
  data <- list(x = if (n %in% c(12, 80)) holes(x) else x, y = draw(n, grain, x / 2), z = draw(n + sample(0:3, 1) - 1, grain))
  interval <- n <= 20 || n >= 50 || grain == 1024  # R is slow with many ties
  case(data, c(
    sided("wilcoxon_test(x, z", bquote(wilcox.test(x, z, conf.int = .(interval)))),
    sided("wilcoxon_test(x", bquote(wilcox.test(x, conf.int = .(interval)))),
    "wilcoxon_test(x, y, mu=0.5, paired=True)" = bquote(wilcox.test(x, y, mu = 0.5, paired = TRUE, conf.int = .(interval))),
    "wilcoxon_test(x, z, mu=1, exact=False, correct=False)" = quote(wilcox.test(x, z, mu = 1, exact = FALSE, correct = FALSE)),
    "wilcoxon_test(x, exact=False)" = quote(wilcox.test(x, exact = FALSE)),
    "wilcoxon_test(x, z, exact=True)" = quote(wilcox.test(x, z, exact = TRUE)),
    sided("cor_test(x, y", quote(cor.test(x, y))),
    sided('cor_test(x, y, "spearman"', quote(cor.test(x, y, method = "spearman"))),
    sided('cor_test(x, y, "kendall"', quote(cor.test(x, y, method = "kendall"))),
    sided("variance_test(x, z, ratio=2", quote(var.test(x, z, ratio = 2))),
    sided("sign_test(x", quote(signs(x))),
    "shapiro_test(x)" = quote(shapiro.test(x))
  ))
}
for (n in c(12, 20, 45, 90)) for (grain in c(1, 1024)) for (labels in list(0:1, c(-2, 0.5, 300), 1:4)) {
  g <- sample(rep_len(labels, n))
  data <- list(y = draw(n, grain, g == labels[1]), g = g, h = rbinom(n, sample(2, 1), 0.4))
  if (n > 20) data <- lapply(data, holes)
  case(data, c(
    "anova(y, g)" = quote(oneway.test(y ~ g, var.equal = TRUE)),
    'anova(y, g, "welch")' = quote(oneway.test(y ~ g)),
    'anova(y, g, "brown-forsythe")' = quote(brown_forsythe(y, g)),
    "kruskal_test(y, g)" = quote(kruskal.test(y, g)),
    "levene_test(y, g)" = quote(levene(y, g, median)),
    'levene_test(y, g, "mean")' = quote(levene(y, g, mean)),
    "chisq_test(g, h)" = quote(chisq.test(g, h)),
    "chisq_test(g, h, correct=False)" = quote(chisq.test(g, h, correct = FALSE))
  ))
}
for (a in list(c(12, 5, 9), c(0, 3, 1), c(0, 0, 0))) case(list(a = a, b = c(7, 7, 20)), c(
  "chisq_test(a)" = quote(chisq.test(a)),
  "chisq_test(a, p=[0.5, 0.2, 0.3])" = quote(chisq.test(a, p = c(0.5, 0.2, 0.3))),
  "chisq_test(column_stack([a, b]))" = quote(chisq.test(cbind(a, b))),
  "chisq_test(column_stack([a[:2], b[:2]]))" = quote(chisq.test(cbind(a[1:2], b[1:2])))
))
for (k in c(0, 1, 13, 30)) case(list(k = k), c(
  "proportion(k[0], 30)" = quote(c(prop.test(k, 30, correct = FALSE)[c("estimate", "conf.int", "p.value")])),
  'proportion(k[0], 30, "clopper-pearson")' = quote(binom.test(k, 30)[c("estimate", "conf.int", "p.value")])
))
cat("[\n", paste(lines, collapse = ",\n"), "\n]\n", sep = "")
