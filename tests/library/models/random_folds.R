# Rscript random_folds.R > random_folds.json
# The mean and its SE of the lasso's log penalty, first slope and size, under random folds.
set.seed(1)
found <- replicate(500, {
  X <- matrix(rnorm(60 * 6), 60)
  fit <- glmnet::cv.glmnet(X, 0.5 * X[, 1] + rnorm(60), nfolds = 5)
  slopes <- coef(fit, s = "lambda.min")[-1]
  c(penalty = log(fit$lambda.min), slope = slopes[1], size = sum(slopes != 0))
})
cat(jsonlite::toJSON(list(mean = rowMeans(found), se = apply(found, 1, sd) / sqrt(500))), "\n")
