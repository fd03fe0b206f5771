"""The measures of results that another program made."""
