"""Models of clustered and repeated observations that have no random effects."""
