"""Runs in other trackers."""
