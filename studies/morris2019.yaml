description: Exponential, Weibull and Cox estimates of a log hazard ratio
# The worked example of Morris, White and Crowther (2019), Statistics in Medicine 38:2074-2102.
# With gamma = 1.5 the exponential model is wrong: it is biased, though it is the least variable.
seed: 2019
replicates: 1600

grid:
  gamma: [1, 1.5]

parameters:
  n: 300
  theta: -0.5

data:
  x: draw(bernoulli(0.5), n)
  # The hazard is 0.1 * gamma * t**(gamma - 1) * exp(theta * x), and follow-up ends at 5.
  lifetime: draw(exponential(rate=0.1 * exp(theta * x))) ** (1 / gamma)
  time: minimum(lifetime, 5)
  died: lifetime <= 5

truth: theta

methods:
  exponential: survival_regression("time ~ x", event=died, family="exponential")["x"]
  weibull: survival_regression("time ~ x", event=died, family="weibull")["x"]
  cox: cox("time ~ x", event=died)["x"]

baseline: weibull
measures: [bias, empirical_se, mse, model_se, relative_se_error, relative_precision, coverage,
           bias_eliminated_coverage]

reference:
  file: references/morris2019.csv
  source: Morris, White and Crowther (2019), summarised from the authors' replicates
  replicates: 1600
