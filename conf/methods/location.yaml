# Estimators of the centre of a sample `x`.
mean: mean(x)
median: median(x)
trimmed: trimmed_mean(x, 0.2)
