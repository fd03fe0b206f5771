description: Bias and MSE of the variance with the divisors n - 1, n and n + 1
# After Spicker, Monte Carlo Simulation Techniques. Only n - 1 is unbiased, yet n + 1 has the
# least mean squared error.
seed: 1
replicates: 20000

grid:
  n: [5, 10, 15, 20, 30, 50, 100]

parameters:
  population: normal(sd=2)

data:
  x: draw(population, n)
  squares: (n - 1) * var(x)

truth: population.var

methods:
  n-1: squares / (n - 1)
  n: squares / n
  n+1: squares / (n + 1)

measures: [bias, mse]

reference:
  file: references/variance_divisors.csv
  source: Spicker, Monte Carlo Simulation Techniques
  replicates: 1000
