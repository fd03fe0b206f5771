"""Regression and survival models, as functions of arrays."""
