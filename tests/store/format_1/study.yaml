name: fixture
description: A small run in format version 1
replicates: 12
python: own.py
datasets:
  offsets: datasets/offsets.csv
grid:
  n: [4, 8]
  noise:
    light: normal()
    heavy: t(df=3)
data:
  x: mean(offsets.v) + draw(noise, n)
truth: mean(offsets.v)
methods:
  t: t_test(x)
  ends: ends(x)
measures: [bias, coverage, failure]
