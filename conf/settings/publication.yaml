# @package _global_
# For a paper: no proportion has a Monte Carlo SE above 0.005.
replicates: 10000
