"""What every language shares in running the user's functions in child processes."""
