"""From replicates to performance measures with Monte Carlo error."""
