"""From the address of a random call to its stream in each replicate."""
