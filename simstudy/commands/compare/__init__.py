"""Two runs, or two methods, held against each other."""
