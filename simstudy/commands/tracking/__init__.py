"""Listing, naming and deleting runs."""
