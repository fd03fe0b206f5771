"""Joining shards into one run."""
