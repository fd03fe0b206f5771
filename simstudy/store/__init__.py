"""Run folders. Results are read and written only here."""
