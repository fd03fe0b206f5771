description: Size and power of four one-way tests on normal groups with unequal variances
# Brown and Forsythe (1974). James's first-order test has a critical value but no p-value, so it
# is an event here, and its `rate` is its rejection rate.
seed: 1974
replicates: 50000

grid:
  significance: [0.1, 0.05, 0.01]

cases:
  - {sizes: [4, 4, 4, 4], sds: [1, 1, 1, 1], means: [0, 0, 0, 0]}
  - {sizes: [4, 4, 4, 4], sds: [1, 2, 2, 3], means: [0, 0, 0, 0]}
  - {sizes: [4, 8, 10, 12], sds: [1, 1, 1, 1], means: [0, 0, 0, 0]}
  - {sizes: [4, 8, 10, 12], sds: [1, 2, 2, 3], means: [0, 0, 0, 0]}
  - {sizes: [4, 8, 10, 12], sds: [3, 2, 2, 1], means: [0, 0, 0, 0]}
  - {sizes: [11, 11, 11, 11], sds: [1, 1, 1, 1], means: [0, 0, 0, 0]}
  - {sizes: [11, 11, 11, 11], sds: [1, 2, 2, 3], means: [0, 0, 0, 0]}
  - {sizes: [11, 16, 16, 21], sds: [1, 1, 1, 1], means: [0, 0, 0, 0]}
  - {sizes: [11, 16, 16, 21], sds: [3, 2, 2, 1], means: [0, 0, 0, 0]}
  - {sizes: [11, 16, 16, 21], sds: [1, 2, 2, 3], means: [0, 0, 0, 0]}
  - {sizes: [4, 4, 4, 4, 4, 4], sds: [1, 1, 1, 1, 1, 1], means: [0, 0, 0, 0, 0, 0]}
  - {sizes: [11, 16, 16, 21], sds: [1, 1, 1, 1], means: [1, 0, 0, 0]}
  - {sizes: [11, 16, 16, 21], sds: [3, 2, 2, 1], means: [1.3, 0, 0, 1.3]}

where: significance == 0.05 or max(means) == 0

parameters:
  groups: length(sizes)
  group: repeat(arange(groups), sizes)
  critical: quantile(chisquare(groups - 1), 1 - significance)

data:
  y: draw(normal(means[group], sds[group]))
  centres: per_group(mean, y, group)
  w: sizes / per_group(var, y, group)
  q: sum(w * (centres - sum(w * centres) / sum(w))**2)
  imbalance: sum((1 - w / sum(w))**2 / (sizes - 1))

methods:
  anova: anova(y, group)
  brown_forsythe: anova(y, group, kind="brown-forsythe")
  welch: anova(y, group, kind="welch")
  james: q > critical * (1 + (3 * critical + groups + 1) * imbalance / (2 * (groups**2 - 1)))

measures: [rejection, rate]

reference:
  file: references/brown_forsythe1974.csv
  source: >-
    Brown and Forsythe (1974), Technometrics 16:129-132, Tables 1 and 2, as reprinted by Miratrix
    and Pustejovsky
  replicates: 10000           # assumed
