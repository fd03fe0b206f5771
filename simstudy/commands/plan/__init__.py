"""What a study will cost, and the replicates that it needs."""
