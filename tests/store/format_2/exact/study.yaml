name: exact
exact: true
grid:
  n: [2, 4]
data:
  x: draw(binomial(n, 0.25))
truth: 0.25
methods:
  share: x / n
measures: [mean, mse]
reference:
  file: reference/theory.csv
  source: p (1 - p) / n
