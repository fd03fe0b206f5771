"""Checking a run from its folder alone."""
