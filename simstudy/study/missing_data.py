"""What a run says about missing values in its data sets."""

from simstudy.study.design import Design
from simstudy.tables.load import incomplete_rows


def missing_data_notes(design: Design) -> list[str]:
    """For each data set, how many rows lack a value in the columns that the methods read."""
    if not design.datasets:
        return []
    nodes = [method.line.node for method in design.lines.methods.values()]
    read = {name for program, _ in design.variants() for n in nodes for name in program.upstream(n)}
    notes = []
    for name, columns in design.datasets.items():
        own = [column for column in columns if read & {name, f"{name}.{column}"}]
        if incomplete := incomplete_rows(columns, own):
            notes.append(f"In the data set {name}, {incomplete}.")
    return notes
