description: MMRM beside complete cases and the last value carried forward, in a trial with dropout
# Patients who did badly at one visit tend to miss all later ones: they are missing at random.
# MMRM estimates the last visit's effect without bias. The other two do not.
seed: 2008
replicates: 2000

grid:
  effect: [0, 0.6]
  dropout: [0.05, 0.2]   # the chance at each visit, after a result of 0

parameters:
  n: 100
  subject: repeat(arange(n), 4)
  visit: tile(arange(4), n)
  drug: subject % 2 == 1
  last: 4 * arange(n) + 3
  covariance: [[1, 0.8, 0.6, 0.5], [0.8, 1.2, 0.9, 0.7], [0.6, 0.9, 1.4, 1.1], [0.5, 0.7, 1.1, 1.7]]

data:
  errors: draw(multivariate_normal([0, 0, 0, 0], covariance), n)
  full: effect * drug * (visit + 1) / 4 + flatten(errors)
  leaves: draw(bernoulli(expit(logit(dropout) - 1.5 * full)))
  attended: 1 + per_group(min, where(leaves, visit, 3), subject)
  y: where(visit < attended[subject], full, nan)

truth: effect

methods:
  mmrm: >-
    mmrm("y ~ drug * C(visit, levels=[3, 0, 1, 2])", subject=subject, visit=visit,
    df="kenward-roger")["drug"]
  complete_cases: 'ols("y ~ drug", {"y": y[last], "drug": drug[last]})["drug"]'
  carried_forward: 'ols("y ~ drug", {"y": y[last - 4 + attended], "drug": drug[last]})["drug"]'

measures: [bias, coverage, rejection]
