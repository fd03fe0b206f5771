"""From an expression to a checked plan, and from that to its value for a batch."""
