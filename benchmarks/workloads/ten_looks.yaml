description: A two-arm trial with ten looks, at Pocock's nominal level
seed: 1
replicates: 250000
grid: {step: [10, 50], effect: [0, 0.2]}
data:
  x: draw(normal(mean=effect), 10 * step)
  y: draw(normal(), 10 * step)
steps:
  sizes: step * arange(1, 11)
  looks: "[t_test(x[:m], y[:m], equal_var=True) for m in sizes]"
  stop: first(looks.p_value <= 0.0106, default=9)
methods:
  rejects: looks.p_value[stop] <= 0.0106
  size: sizes[stop]
measures: [rate, mean]
