description: Exact expected width of the 95% Clopper-Pearson interval
# After Thulin, Modern Statistics with R, chapter 7. For the n that reaches a width:
#   simstudy solve clopper_pearson_width --for n --between 10 1000 --target width=0.1
exact: true

grid:
  p: [0.1, 0.3, 0.5]
  n: [10, 20, 50, 100, 200, 500]

data:
  x: draw(binomial(n, p))

truth: p

methods:
  clopper_pearson: proportion(x, n, interval="clopper-pearson")

measures: [width, coverage]
