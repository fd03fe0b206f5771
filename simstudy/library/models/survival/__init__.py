"""Models and tests of times to an event."""
