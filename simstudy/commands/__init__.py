"""A folder for each command, with its logic, its text, its Python verb and its command line."""
