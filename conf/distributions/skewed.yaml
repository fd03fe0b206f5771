# @package grid.noise
# Shapes of rising skewness (0, 1, 2 and 6.2), each with mean 0 and SD 1.
normal: normal()
gamma4: standardized(gamma(shape=4))
exponential: standardized(exponential())
lognormal: standardized(lognormal())
