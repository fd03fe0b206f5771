description: A logistic GEE with an exchangeable correlation, in 40 clusters whose sizes differ by replicate
seed: 1
replicates: 100000
data:
  cluster: repeat(arange(40), draw(integers(2, 19), 40))
  x: draw(normal(), 40)[cluster]
  z: draw(normal(), length(cluster))
  y: draw(bernoulli(expit(-0.8 + 0.3 * x + 0.3 * z + draw(normal(sd=0.6), 40)[cluster])))
methods:
  gee: gee("y ~ x + z", "binomial", cluster=cluster)["x"]
measures: [rejection]
