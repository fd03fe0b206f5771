description: The mean of t(3) closes in on 0, with an MSE of 3 / n
# After Spicker, Monte Carlo Simulation Techniques. The squared error has no finite variance
# here, so the Monte Carlo SE of the MSE is itself unstable.
seed: 1
replicates: 20000

grid:
  n: [5, 10, 15, 30, 50, 100, 1000]

data:
  x: draw(t(df=3), n)

truth: 0

methods:
  mean: mean(x)

measures: [mse]

reference:
  file: references/mean_convergence.csv
  source: Spicker, Monte Carlo Simulation Techniques
  replicates: 1000
