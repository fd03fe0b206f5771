name: python
replicates: 12
python: own.py
datasets:
  offsets: datasets/offsets.csv
grid:
  noise:
    light: normal()
    heavy: t(df=3)
data:
  x: mean(offsets.v) + draw(noise, 4)
truth: mean(offsets.v)
methods:
  t: t_test(x)
  ends: ends(x)
measures: [bias, coverage, failure]
