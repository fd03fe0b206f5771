description: The t interval on t-distributed data, from very heavy tails to nearly normal ones
# After Spicker, Monte Carlo Simulation Techniques. Heavy tails make the interval too wide, not too
# short: it covers more often than 95%, and settles there as the degrees of freedom rise.
seed: 1
replicates: 50000

grid:
  df: [1, 2, 3, 5, 10, 30, 100]
  n: [10, 30, 100]

data:
  x: draw(t(df), n)

truth: 0

methods:
  t: t_test(x)

measures: [coverage, rejection]
