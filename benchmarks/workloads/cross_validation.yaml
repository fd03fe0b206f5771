description: The tenfold cross-validated error of a linear regression on three covariates
seed: 1
replicates: 50000
grid: {n: [100, 400], beta: [0, 0.5]}
parameters:
  fold: arange(n) % 10
data:
  x1: draw(normal(), n)
  x2: draw(normal(), n)
  x3: draw(normal(), n)
  y: draw(normal(mean=beta * x1 + 0.5 * x2 - 0.5 * x3))
methods:
  tenfold: mean(cv_residuals("y ~ x1 + x2 + x3", fold) ** 2)
measures: [mean]
