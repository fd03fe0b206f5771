description: Three estimators of the centre, on normal and on heavy-tailed data
# After Thulin, Modern Statistics with R, chapter 7. All three are unbiased. The mean has the
# least variance on normal data, and the median on t(3).
seed: 1
replicates: 10000

grid:
  noise:
    normal: normal()
    heavy: t(df=3)
  n: [10, 25, 50, 100]

data:
  x: draw(noise, n)

truth: 0

methods:
  mean: mean(x)
  median: median(x)
  midrange: (min(x) + max(x)) / 2

measures: [bias, variance]
