"""Elementwise functions, and those that make and rearrange vectors."""
