"""The Python interface, which the package exposes at its top level."""
