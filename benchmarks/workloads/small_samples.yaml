description: Short samples and three tests, so that p-values and storing weigh most
seed: 1
replicates: 200000
grid:
  n1: range(10, 50, 10)
  n_ratio: linspace(0.5, 2, 4)
  sd_ratio: linspace(0.5, 2, 4)
data:
  x: draw(normal(0, 2), n1)
  y: draw(normal(0, 2 * sd_ratio), n_ratio * n1)
methods:
  student: t_test(x, y, equal_var=True)
  welch: t_test(x, y)
  yuen: t_test(x, y, trim=0.2)
measures: [rejection]
