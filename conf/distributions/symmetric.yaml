# @package grid.noise
# Symmetric shapes from light to heavy tails, each with mean 0 and SD 1.
uniform: standardized(uniform())
normal: normal()
logistic: standardized(logistic())
laplace: standardized(laplace())
t5: standardized(t(df=5))
