description: Long samples, so that drawing is nearly all the work
seed: 1
replicates: 5000
grid: {mu: "linspace(-1, 1, 501)"}
data:
  x: draw(normal(mu, 2), 1000)
methods:
  t: t_test(x)
measures: [rejection]
