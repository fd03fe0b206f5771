"""Runs held against published tables."""
