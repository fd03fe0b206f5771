"""The figures, tables and description for a paper, and a folder that makes them again."""
