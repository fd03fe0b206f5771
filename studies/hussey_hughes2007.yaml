description: The size and power of a mixed model and of GEE in a stepped wedge trial
# Hussey and Hughes (2007), Contemporary Clinical Trials 28:182-191, with equal clusters. In each
# of periods 2 to 5, six of 24 clusters cross over. With so few, GEE's sandwich rejects too often.
seed: 2007
replicates: 1000

grid:
  risk_ratio: [1, 0.7, 0.6, 0.5]

parameters:
  size: 100   # of each cluster in each period
  cluster: repeat(arange(24), 5)
  period: tile(arange(5), 24)
  treated: period > cluster // 6
  cell: repeat(arange(120), size)
  people: {treated: "treated[cell]", period: "period[cell]"}

data:
  baseline_risk: draw(normal(0.05, sqrt(0.000225)), 24)
  risk: maximum(0, baseline_risk[cluster] + 0.05 * (risk_ratio - 1) * treated)
  infected: draw(bernoulli(risk[cell]))
  share: per_group(mean, infected, cell)

methods:
  lmm: lmm("share ~ treated + C(period) + (1 | cluster)", df="normal")["treated"]
  gee: gee("infected ~ treated + C(period)", "binomial", people, cluster=cluster[cell])["treated"]

measures: [rejection]

reference:
  file: references/hussey_hughes2007.csv
  source: Hussey and Hughes (2007), as transcribed in Kenny Chiu's replication
  replicates: 1000
