"""Starting a study, and listing the studies and functions."""
