description: Kenward and Roger's test of two groups' slopes, in 20 subjects with missing visits
seed: 1
replicates: 100000
parameters:
  subject: repeat(arange(20), 6)
  time: tile(arange(6), 20)
  arm: subject % 2
data:
  slope: 0.3 * arm + draw(normal(sd=0.3), 20)[subject]
  full: draw(normal(), 20)[subject] + slope * time + draw(normal(), 120)
  y: where(draw(bernoulli(0.1), 120), nan, full)
methods:
  mixed: lmm("y ~ arm * time + (1 + time | subject)", df="kenward-roger")["arm:time"]
measures: [rejection]
