description: The area of the quarter circle, pi / 4, from random points in the unit square
# After Thulin, Modern Statistics with R, chapter 7. Each replicate is one point.
seed: 1
replicates: 100000

data:
  x: draw(uniform())
  y: draw(uniform())

methods:
  inside: x**2 + y**2 <= 1

measures: [rate]

reference:
  file: references/monte_carlo_integration.csv
  source: The exact area, pi / 4
