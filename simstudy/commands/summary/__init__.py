"""The measures of stored runs."""
