"""Statistical simulation studies from one YAML file, with honest Monte Carlo error."""

from simstudy.usercode.marks import vectorized

__all__ = ["vectorized"]
