name: designed
replicates: 400
until:
  rejection: 0.05
grid:
  p: [0.1, 0.5]
data:
  y: draw(bernoulli(p), 6)
require:
- sum(y) < 6
truth: p
methods:
  t: t_test(y)
  either: otherwise(methods.t, z_test(y, sd=1))
on_failure: count
measures:
  rejection: rejection
  high: mean(estimate > truth)
labels:
  p: $\pi$
  either: With a fallback
tables:
  power:
    measure: rejection
    percent: true
    caption: Power
