description: Size of Student's, Welch's and Yuen's tests under unequal variances
# Delacre, Lakens and Leys (2017). Student's test rejects far too often when the smaller group
# varies more, and too seldom when it varies less. Welch's test stays near 5%.
seed: 2017
replicates: 20000

grid:
  distribution:
    normal: normal()
    laplace: laplace()
    uniform: uniform()
  n1: [10, 20, 30, 40]
  n2: [5, 10, 15, 20, 30, 40, 45, 60, 80]
  sd2: [1, 2, 3, 4]

where: n2 == n1 / 2 or n2 == n1 or n2 == 1.5 * n1 or n2 == 2 * n1

parameters:
  sd1: 2

data:
  x: sd1 * draw(standardized(distribution), n1)
  y: sd2 * draw(standardized(distribution), n2)

truth: 0

methods:
  student: t_test(x, y, equal_var=True)
  welch: t_test(x, y)
  yuen: t_test(x, y, trim=0.2)

measures: [rejection]

reference:
  file: references/delacre2017.csv
  source: >-
    Delacre, Lakens and Leys (2017), International Review of Social Psychology, corrected
    supplement, Tables A3.1, A3.2 and A3.4
  replicates: 1000000
