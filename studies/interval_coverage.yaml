description: With nine observations, an interval from normal quantiles is too short
# After Spicker, Monte Carlo Simulation Techniques.
seed: 1
replicates: 50000

parameters:
  population: normal(mean=3, sd=2)

data:
  x: draw(population, 9)

truth: population.mean

methods:
  t: t_test(x)
  normal: z_test(x)

measures: [coverage, width]

reference:
  file: references/interval_coverage.csv
  source: Spicker, Monte Carlo Simulation Techniques
  replicates: 5000
