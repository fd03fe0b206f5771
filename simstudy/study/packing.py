"""Which scenarios can share a batch, so that many small ones cost no more than one large one."""

from collections.abc import Iterable

from simstudy.language.nodes import Name
from simstudy.language.program import PARAMETERS, Program
from simstudy.language.scope import Node


def structural_names(program: Program, outputs: Iterable[Node]) -> frozenset[str]:
    """The constants that decide a size, an option or a branch, and so must be one for a batch.

    The others only enter arithmetic and parameters, where each row can have its own number.
    """
    found: set[str] = set()
    pending = [*outputs, *(line.node for line in program.variables.values())]
    while pending:
        node = pending.pop()
        packable = node.packable_children()
        found.update(*map(program.upstream, node.structural_children()))
        for child in node.children:
            if child not in packable and not _varies(child, program):
                found |= program.upstream(child)
            elif not isinstance(child, Name):
                pending.append(child)
    return frozenset(found)


def can_pack(program: Program, nodes: Iterable[Node]) -> bool:
    """Packing gains nothing beside costly calls, and would multiply a drawn population."""
    drawn = any(
        line.section == PARAMETERS and line.node.fresh for line in program.variables.values()
    )
    return not drawn and not any(node.costly for node in nodes)


def _varies(node: Node, program: Program) -> bool:
    return node.fresh or not program.per_replicate.isdisjoint(node.names)
