"""Tail areas and quantiles of the distributions that test statistics follow."""
