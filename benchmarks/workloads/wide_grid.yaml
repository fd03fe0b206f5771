description: 20,000 scenarios with few replicates each
seed: 1
replicates: 200
grid:
  n: range(5, 105)
  mu: linspace(0, 2, 200)
data:
  x: draw(normal(mu, 2), n)
methods:
  t: t_test(x)
measures: [rejection]
