"""The user's R functions, called in processes of their own."""
