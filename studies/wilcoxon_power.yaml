description: Power of the Wilcoxon test in small samples two SDs apart
# After Thulin, Modern Statistics with R, chapter 7. For the size of each group:
#   simstudy solve wilcoxon_power --for n --between 3 10 --target rejection=0.8
seed: 1
replicates: 10000

grid:
  n: range(3, 11)

parameters:
  shift: 2

data:
  x: draw(normal(), n)
  y: draw(normal(mean=shift), n)

methods:
  wilcoxon: wilcoxon_test(x, y)

measures: [rejection]
