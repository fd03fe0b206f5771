# Intervals for a proportion, from `successes` out of `n`.
wald: proportion(successes, n, interval="wald")
wilson: proportion(successes, n, interval="wilson")
agresti_coull: proportion(successes, n, interval="agresti-coull")
jeffreys: proportion(successes, n, interval="jeffreys")
clopper_pearson: proportion(successes, n, interval="clopper-pearson")
