# @package _global_
# A first look: a rejection rate of 0.05 has a Monte Carlo SE of about 0.015.
replicates: 200
