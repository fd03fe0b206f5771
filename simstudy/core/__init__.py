"""What every layer shares: batches of values, results, the function registry and errors."""
