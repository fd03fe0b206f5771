description: 10,000 pupils with random slopes, in 1,000 schools
seed: 1
replicates: 200
parameters:
  pupil: repeat(arange(10000), 5)
  school: pupil // 10
data:
  x: draw(normal(), 50000)
  level: draw(normal(sd=0.5), 1000)[school] + draw(normal(), 10000)[pupil]
  y: level + (0.01 + draw(normal(sd=0.5), 10000)[pupil]) * x + draw(normal(), 50000)
methods:
  mixed: lmm("y ~ x + (1 + x | pupil) + (1 | school)")["x"]
measures: [rejection]
