description: A logistic regression on three covariates in every replicate
seed: 1
replicates: 100000
grid: {n: [100, 400], beta: [0, 0.5]}
data:
  x1: draw(normal(), n)
  x2: draw(normal(), n)
  x3: draw(normal(), n)
  y: draw(bernoulli(expit(-0.5 + beta * x1 + 0.5 * x2 - 0.5 * x3)))
methods:
  wald: glm("y ~ x1 + x2 + x3", family="binomial")["x1"]
measures: [rejection]
