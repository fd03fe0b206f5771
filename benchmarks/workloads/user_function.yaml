description: A short Python function, called once for each replicate
seed: 1
replicates: 200000
python: pair_median.py
grid: {n: "range(10, 50, 10)"}
data:
  x: draw(t(3), n)
truth: 0
methods:
  hodges_lehmann: pair_median(x)
measures: [mse]
