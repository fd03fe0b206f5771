description: Power of two tests of correlation on bivariate normal data
# After Thulin, Modern Statistics with R, chapter 7. For the sample size:
#   simstudy solve correlation_power grid.rho=0.5 --for n --between 5 500 --target rejection=0.9
#   simstudy solve correlation_power grid.rho=0.2 --for n --between 5 500 --target rejection=0.8
seed: 1
replicates: 10000

grid:
  rho: [0.2, 0.5]
  n: [10, 25, 50, 100, 200]

data:
  x: draw(normal(), n)
  y: rho * x + sqrt(1 - rho**2) * draw(normal(), n)

methods:
  pearson: cor_test(x, y)
  spearman: cor_test(x, y, method="spearman")

measures: [rejection]
