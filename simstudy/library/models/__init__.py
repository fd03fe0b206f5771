"""Regression models: their formulas, their fits and their mathematics."""
