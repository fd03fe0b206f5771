description: Power of Student's and Welch's tests, with 25 normal observations in each group
# After Thulin, Modern Statistics with R, chapter 7, which takes the shift 0.8. With equal groups
# and variances, Welch's test gives up next to nothing.
seed: 1
replicates: 50000

grid:
  shift: [0, 0.2, 0.5, 0.8]

data:
  x: draw(normal(mean=shift), 25)
  y: draw(normal(), 25)

truth: shift

methods:
  student: t_test(x, y, equal_var=True)
  welch: t_test(x, y)

measures: [rejection]

reference:
  file: references/two_sample_power.csv
  source: The noncentral t distribution
