name: from_r
replicates: 5
r: own.R
depends: [offsets.csv]
data:
  x: draw(normal(), 4)
truth: 0
methods:
  shifted: shifted(x)
measures: [bias]
