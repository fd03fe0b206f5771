description: Which random effects keep the size of a test when subjects and items are crossed
# Barr, Levy, Scheepers and Tily (2013), Journal of Memory and Language 68:255-278: the design in
# which the treatment varies between items. Random intercepts alone reject too often, and a
# by-subject analysis far too often. The design is that of their package simgen.
seed: 2013
replicates: 4000

grid:
  items: [12, 24]
  effect: [0, 0.8]

parameters:
  n: 24 * items
  all_subjects: repeat(arange(24), items)
  all_items: tile(arange(items), 24)

data:
  # Every replicate has its own population.
  intercept: draw(uniform(-3, 3))
  sds: sqrt(draw(uniform(0, 3), 4))  # residual, subject, subject's slope, item
  rho: draw(uniform(-0.8, 0.8))
  level: draw(normal(), 24)
  slope: rho * level + sqrt(1 - rho**2) * draw(normal(), 24)
  difficulty: draw(normal(), items)
  missing_share: draw(uniform(0, 0.05))
  kept: rank(draw(uniform(), n)) > round(missing_share * n)
  s: all_subjects[kept]
  i: all_items[kept]
  x: i % 2 - 0.5
  y: >-
    intercept + sds[1] * level[s] + sds[3] * difficulty[i] + (effect + sds[2] * slope[s]) * x
    + sds[0] * draw(normal(), n)[kept]

steps:
  maximal: lmm("y ~ x + (1 + x | s) + (1 | i)", reml=False, df="normal")
  uncorrelated: lmm("y ~ x + (1 + x || s) + (1 | i)", reml=False, df="normal")
  slopes: lmm("y ~ x + (0 + x | s) + (1 | i)", reml=False, df="normal")
  intercepts: lmm("y ~ x + (1 | s) + (1 | i)", reml=False, df="normal")
  by_subject: t_test(per_group(mean, y[x > 0], s[x > 0]) - per_group(mean, y[x < 0], s[x < 0]))
  by_item: anova(per_group(mean, y, i), arange(items) % 2)
  f1: by_subject.statistic ** 2
  f2: by_item.statistic
  min_df: (f1 + f2)**2 / (f1**2 / by_item.df + f2**2 / by_subject.df)

methods:
  maximal t: maximal["x"]
  maximal LR: lr_test(lmm("y ~ (1 + x | s) + (1 | i)", reml=False), maximal)
  uncorrelated t: uncorrelated["x"]
  uncorrelated LR: lr_test(lmm("y ~ (1 + x || s) + (1 | i)", reml=False), uncorrelated)
  slopes t: slopes["x"]
  slopes LR: lr_test(lmm("y ~ (0 + x | s) + (1 | i)", reml=False), slopes)
  intercepts t: intercepts["x"]
  intercepts LR: lr_test(lmm("y ~ (1 | s) + (1 | i)", reml=False), intercepts)
  F1: by_subject
  F1xF2: '{"p_value": maximum(by_subject.p_value, by_item.p_value)}'
  min-F: '{"p_value": 1 - cdf(f(1, min_df), f1 * f2 / (f1 + f2))}'

measures: {at_1: rejection(0.01), at_10: rejection(0.10)}

reference:
  file: references/barr2013.csv
  source: Barr, Levy, Scheepers and Tily (2013), online appendix, between items
  replicates: 100000
