"""The picture of measures that suits a grid."""

from collections.abc import Sequence

from simstudy.render.plots.grid import MEASURE, METHOD
from simstudy.render.plots.kinds import Subset, kind
from simstudy.render.plots.large_grids import (
    MOST_TILES,
    draw_heatmap,
    draw_nested_loop,
    draw_overview,
)
from simstudy.render.plots.measured import Measures
from simstudy.render.plots.performance import (
    MOST_LOLLIPOPS,
    USUAL_PANELS,
    Roles,
    by_length,
    draw_curves,
    draw_lollipops,
    fitted,
)
from simstudy.render.plots.sheet import Sheet
from simstudy.render.plots.style import MOST_COLOURS

_USUAL_LOLLIPOPS = 60
_USUAL_STEPS = 200


@kind
def performance(subset: Subset, *, measure: Sequence[str] = (), scale: str | None = None) -> Sheet:
    """Whichever of curve, lollipop, heatmap, nested-loop and overview suits the grid."""
    return draw_performance(Measures.of(subset, measure), measure, scale)


def draw_performance(
    measures: Measures,
    named: Sequence[str] = (),
    scale: str | None = None,
    most_panels: int = USUAL_PANELS,
) -> Sheet:
    grid = measures.grid
    roles, longest = Roles.of(grid), by_length(grid)
    cells = grid.varying([MEASURE])
    marks, methods = grid.count(cells), len(grid.present(METHOD))
    points = marks / grid.count([roles.colour, *roles.facets])
    few_panels = grid.count(roles.facets) <= most_panels and methods <= MOST_COLOURS
    if few_panels and grid[roles.x].ordered and points > 2:
        return draw_curves(fitted(measures, named, roles.facets), roles, scale)
    if marks <= (_USUAL_LOLLIPOPS if methods <= MOST_COLOURS else MOST_LOLLIPOPS):
        return draw_lollipops(fitted(measures, named, []), scale=scale)
    if few_panels and points > 2:
        return draw_curves(fitted(measures, named, roles.facets), roles, scale)
    if named:
        grid.at_most(1, [MEASURE], "measures over a large grid")
    measures = measures.first(1).on_one_scale()
    grid, sides = measures.grid, longest[:2]
    if len(sides) == 2 and scale is None:
        across, up = (len(grid.present(name)) for name in sides)
        filled = up > 5 and across * up <= min(MOST_TILES, 3 * grid.count(sides))
        if filled and grid.count(grid.undetermined(sides)) <= most_panels:
            return draw_heatmap(measures, sides[0], sides[1])
    if grid.count(grid.varying([METHOD])) <= _USUAL_STEPS:
        return draw_nested_loop(measures, scale)
    return draw_overview(measures, scale)
