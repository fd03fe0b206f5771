description: The size of repeated two-sided tests, with and without group-sequential constants
# Pocock's and O'Brien and Fleming's constants are from Jennison and Turnbull (2000), Group
# Sequential Methods, and the sizes of unadjusted tests from Armitage, McPherson and Rowe (1969).
seed: 1
replicates: 200000

grid:
  looks: [2, 3, 4, 5]

parameters:
  k: arange(looks) + 1
  pocock_constant: "[2.178, 2.289, 2.361, 2.413][looks - 2]"
  fleming_constant: "[1.977, 2.004, 2.024, 2.040][looks - 2]"
  spent: boundaries(k, alpha=0.025)

data:
  z: cumsum(draw(normal(), looks)) / sqrt(k)

methods:
  unadjusted: any(abs(z) >= quantile(normal(), 0.975))
  pocock: any(abs(z) >= pocock_constant)
  obrien_fleming: any(abs(z) >= fleming_constant * sqrt(looks / k))
  lan_demets: any(abs(z) >= spent)

measures: [rate]

reference:
  file: references/group_sequential.csv
  source: Jennison and Turnbull (2000), and Armitage, McPherson and Rowe (1969)
