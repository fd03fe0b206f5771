# Rscript d1.R > d1.json
suppressMessages(library(mice))
set.seed(1)
filled <- mice(nhanes, m = 5, printFlag = FALSE)
fits <- function(m, fit, ...) lapply(1:m, function(k) fit(..., data = complete(filled, k)))
small <- D1(as.mira(fits(5, lm, chl ~ bmi + hyp + age)), as.mira(fits(5, lm, chl ~ age)))$result
# Without the complete data's degrees of freedom, for k (m - 1) above 4 and not
large <- lapply(c(5, 3), function(m) mitml::testModels(
  fits(m, glm, chl ~ bmi + hyp + age, poisson), fits(m, glm, chl ~ age, poisson), method = "D1")$test)
tests <- lapply(c(list(small), large), function(found) list(statistic = found[1], df = found[3], p_value = found[4]))
sets <- lapply(1:5, function(k) as.list(complete(filled, k)))
cat(jsonlite::toJSON(list(sets = sets, tests = tests), digits = I(10), auto_unbox = TRUE), "\n")
