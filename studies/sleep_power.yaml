description: Power of Student's test in a new sleep trial, from a normal model and from the data
# The data are Cushny and Peebles's extra hours of sleep under two drugs (Student 1908; `sleep` in
# R). The normal model has their means and rounded SDs. Drawing from the data themselves gives more
# power, mainly since an empirical distribution's variance has the divisor n.
seed: 1908
replicates: 10000

grid:
  source: [normal, data]
  n: [16, 24, 32]           # in each group

parameters:
  first: [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0]
  second: [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]

data:
  x: draw(normal(0.75, 1.8) if source == "normal" else empirical(first), n)
  y: draw(normal(2.33, 2.0) if source == "normal" else empirical(second), n)

methods:
  student: t_test(x, y, equal_var=True)

measures: [rejection]

reference:
  file: references/sleep_power.csv
  source: 'The R tutorial "Resampling Techniques"'
  replicates: 1000
