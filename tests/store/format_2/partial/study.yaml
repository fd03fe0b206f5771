name: small
replicates: 8
grid:
  n: [3, 6]
data:
  x: draw(normal(), n)
truth: 0
methods:
  average: mean(x)
measures: [bias]
seed: 1
