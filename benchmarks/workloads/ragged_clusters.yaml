description: 30 clusters whose sizes differ by replicate, with missing responses
seed: 1
replicates: 100000
data:
  cluster: repeat(arange(30), draw(integers(2, 39), 30))
  x: draw(normal(), 30)[cluster]
  z: draw(normal(), length(cluster))
  full: draw(normal(0.2 * x + 0.3 * z + draw(normal(sd=1 / 3), 30)[cluster]))
  y: where(draw(bernoulli(0.1), length(cluster)), nan, full)
methods:
  mixed: lmm("y ~ x + z + (1 | cluster)")["x"]
measures: [rejection]
