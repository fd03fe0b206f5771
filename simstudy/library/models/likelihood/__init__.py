"""Generalized linear models beyond plain maximum likelihood and Wald's tests."""
