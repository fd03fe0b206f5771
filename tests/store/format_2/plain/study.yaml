name: plain
description: Levels of every kind
seed: 7
replicates: 6
significance: 0.1
confidence: 0.9
baseline: middle
proportion_interval: clopper-pearson
grid:
  n: [4, 8]
  df: [.inf]
  shift: [[0.5, 1.5]]
  scaled: [true]
  noise:
    light: normal()
data:
  x: mean(shift) + draw(noise, n) * (2 if scaled and df > 0 else 1)
truth: 1
methods:
  t: t_test(x, mu=0.5)
  middle:
    value: median(x)
    where: n > 4
