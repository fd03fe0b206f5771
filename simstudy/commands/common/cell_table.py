"""How cells are named: by their factors, then by their method and target."""

import pyarrow as pa


def joined_table(factors: dict[str, pa.Array], own: dict[str, pa.Array]) -> pa.Table:
    """Factors, then a result's own columns. A factor named like one of those gets a prefix."""
    names = [f"factor_{name}" if name in own else name for name in factors]
    plain = [c.cast(pa.string()) if pa.types.is_dictionary(c.type) else c for c in factors.values()]
    return pa.Table.from_arrays([*plain, *own.values()], [*names, *own])


def factors_of(table: pa.Table) -> tuple[str, ...]:
    return tuple(table.column_names[: table.column_names.index("method")])


def output_name(method: str, target: str) -> str:
    return f"{method}[{target}]" if target else method
