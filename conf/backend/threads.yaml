# Threads of one process. They start at once, and suit the built-in functions.
kind: threads
