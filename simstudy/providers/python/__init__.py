"""The user's Python functions, called in processes of their own."""
