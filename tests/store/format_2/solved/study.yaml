name: solved
exact: true
grid:
  n: [1, 2, 3, 4, 5, 6, 7, 8]
  p: [0.5, 0.01]
data:
  x: draw(binomial(n, p))
methods:
  any: x >= 1
measures: [rate]
replicates: 10000
where: p == 0.5 and any(n == [1, 2, 3, 4, 5, 6, 7, 8]) or p == 0.01 and any(n == [1, 2, 3, 4, 5, 6, 7, 8])
