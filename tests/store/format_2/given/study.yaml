name: given
replicates: 10
data:
  x: draw(uniform(), 5)
truth: 1
methods:
  largest: _largest(x=x)
measures: [bias, worst]
python: [objects.pickle]
