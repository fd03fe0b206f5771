# Rscript mice.R > mice.json
suppressMessages(library(mice))
set.seed(1)
pooled <- apply(expand.grid(m = c(2, 7), df = c(3, 40, Inf), spread = c(0.1, 5)), 1, function(row) {
  q <- signif(rnorm(row["m"], 1, row["spread"]), 4); u <- signif(runif(row["m"], 0.1, 1), 4)
  found <- pool.scalar(q, u, n = unname(row["df"]) + 1, k = 1)
  list(q = q, u = u, complete_df = if (is.finite(row["df"])) unname(row["df"]) else -1, estimate = found$qbar,
       se = sqrt(found$t), df = found$df, fmi = found$fmi, within = found$ubar, between = found$b)
})
filled <- mice(nhanes, m = 3, printFlag = FALSE)
table <- summary(pool(with(filled, lm(chl ~ bmi + age))), conf.int = TRUE)
nhanes_pooled <- list(sets = lapply(1:3, function(k) as.list(complete(filled, k))), estimate = table$estimate,
                      se = table$std.error, df = table$df, p_value = table$p.value, lower = table$conf.low)

# The distribution of the imputations of one data set: the mean and SD of some statistics
n <- 40; count <- 1000
z <- rnorm(n); x <- z + rexp(n); b <- rbinom(n, 1, plogis(2 * x - 2))
d <- round(data.frame(x = replace(x, runif(n) < plogis(z - 1), NA), y = replace(x + b + rnorm(n), 1:10, NA),
                      b = replace(b, 8:20, NA), z), 3)
draws <- sapply(c("pmm", "norm"), simplify = FALSE, function(method) {
  sets <- complete(mice(d, m = count, method = c(method, method, "logreg", ""), printFlag = FALSE), "all")
  values <- sapply(sets, function(s) with(s, c(mean(x), mean(y), mean(b), sd(y), cor(x, y), cor(x, b))))
  list(mean = rowMeans(values), sd = apply(values, 1, sd))
})
cat(jsonlite::toJSON(list(pooled = pooled, nhanes = nhanes_pooled, data = as.list(d), count = count, draws = draws),
                     digits = I(10), na = "null", auto_unbox = TRUE), "\n")
