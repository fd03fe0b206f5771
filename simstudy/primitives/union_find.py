"""Disjoint sets, kept as a link from each member towards the root of its set."""

from simstudy.core.arrays import Ints
from simstudy.jit.kernel import inlined


@inlined
def find_root(parent: Ints, member: int) -> int:
    """The root of a member's set. It halves the path there, for the next search."""
    while parent[member] != member:
        parent[member] = parent[parent[member]]
        member = parent[member]
    return member
