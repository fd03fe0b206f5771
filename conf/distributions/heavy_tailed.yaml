# @package grid.noise
# Tails of rising weight, each with median 0. The Cauchy has no mean.
normal: normal()
t5: t(df=5)
t3: t(df=3)
cauchy: cauchy()
