description: Barr's maximal model, with slopes for 24 subjects and for 24 items, and missing responses
seed: 1
replicates: 10000
parameters:
  subject: repeat(arange(24), 24)
  item: tile(arange(24), 24)
  x: (subject + item) % 2 - 0.5
data:
  slope: 0.8 + draw(normal(), 24)[subject] + draw(normal(), 24)[item]
  full: draw(normal(), 24)[subject] + draw(normal(), 24)[item] + slope * x + draw(normal(), 576)
  y: where(draw(bernoulli(0.025), 576), nan, full)
methods:
  mixed: lmm("y ~ x + (1 + x | subject) + (1 + x | item)", reml=False, df="normal")["x"]
measures: [rejection]
