description: The size of a cluster trial's test when there are few clusters, of unequal size
# The normal approximation rejects too often. With Satterthwaite's degrees of freedom the mixed
# model is near 5%. Kenward and Roger's are too cautious where clusters are few and alike.
seed: 1997
replicates: 10000

grid:
  clusters: [6, 10, 20]
  icc: [0.01, 0.1]

data:
  sizes: 2 + draw(poisson(draw(gamma(4, rate=0.2), clusters)))
  cluster: repeat(arange(clusters), sizes)
  arm: cluster % 2
  u: draw(normal(sd=sqrt(icc)), clusters)
  y: draw(normal(u[cluster], sqrt(1 - icc)))

methods:
  ignoring clusters: ols("y ~ arm")["arm"]
  normal: lmm("y ~ arm + (1 | cluster)", df="normal")["arm"]
  Satterthwaite: lmm("y ~ arm + (1 | cluster)")["arm"]
  Kenward-Roger: lmm("y ~ arm + (1 | cluster)", df="kenward-roger")["arm"]
  cluster means: anova(per_group(mean, y, cluster), arange(clusters) % 2)

measures: [rejection]
