"""Finding the value of one factor at which a measure reaches a target."""
