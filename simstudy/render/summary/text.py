"""A run's summary as text, and what is said when a run ends."""

from collections.abc import Iterator, Sequence
from typing import Any

from simstudy.core.durations import duration
from simstudy.core.shell import command_text, quoted
from simstudy.render.hints import measure_hints
from simstudy.render.summary.options import TableOptions
from simstudy.render.summary.pivot import Pivot
from simstudy.render.summary.results import Results, is_exact
from simstudy.render.summary.shares import shares_display
from simstudy.render.tables.display import Display, one_line
from simstudy.render.tables.numbers import counted
from simstudy.render.tables.printing import print_remark, print_table, table_text, terminal_width
from simstudy.store.cells import chosen_measures, outputs_of
from simstudy.store.folder import StoredRun
from simstudy.store.tallies import Tally

SCREEN_LINES = 36
_LINES_TO_SHOW_ALL = 44  # a few more lines are better than a second command
_FEW_CELLS = 200
_MOST_MESSAGES = 3  # of each kind, at the end of a run
_SCENARIOS_FOR_MESSAGE = 4  # rows of shares that are shown, for each message that may be
_LONGEST_MESSAGE = 200


def print_summary(
    run: StoredRun,
    style: str,
    measures: Sequence[str] | None = None,
    where: str | None = None,
    null: str | None = None,
    **options: Any,
) -> None:
    """Print every measure. `null` picks the scenarios in which a rejection rate is a size."""
    results = Results.of(run, measures, where, null)
    print_table(results.table, style, _displays(results, style, **options))
    _print_remarks(results, style, 10 * _MOST_MESSAGES)


def summary_text(
    run: StoredRun,
    style: str,
    measures: Sequence[str] | None = None,
    where: str | None = None,
    null: str | None = None,
    **options: Any,
) -> str:
    results = Results.of(run, measures, where, null)
    return table_text(results.table, style, _displays(results, style, **options))


def _displays(results: Results, style: str, **options: Any) -> Iterator[Display]:
    return Pivot.of(results, TableOptions.given(style, **options)).displays()


def print_finished(run: StoredRun, style: str) -> None:
    """Print a screenful of results, what went wrong, and where the run is."""
    results = Results.of(run)
    if style == "table":
        shown = _screenful(Pivot.of(results))
        print_table(results.table, style, shown.displays())
        if omitted := what_is_shown(shown):
            print_remark(f"\n{omitted} For the rest:", style)
            print_remark(f"  simstudy summary {quoted(str(run.folder))}", style, wrap=False)
    else:
        print_table(results.table, style, _displays(results, style))
    given = {output: run.reader.fields(*output) for output in outputs_of(run.reader)}
    hints = list(measure_hints(given, chosen_measures(run.reader)))
    _print_remarks(results, style, _MOST_MESSAGES, hints)
    seconds = run.record.get("seconds")
    print_remark(f"\n{extent(run)}{'' if seconds is None else f', in {duration(seconds)}'}.", style)
    print_remark(f"Results: {run.folder}", style, wrap=False)


def _screenful(whole: Pivot) -> Pivot:
    if len(whole.rows) <= _FEW_CELLS:
        roomy = whole.fitted(_LINES_TO_SHOW_ALL, terminal_width())
        if len(roomy.rows) == len(whole.rows):
            return whole
    return whole.fitted(SCREEN_LINES, terminal_width())


def extent(run: StoredRun) -> str:
    """Such as `8 scenarios, 3 methods, 1,000 replicates`."""
    layout = run.layout
    replicates = "exact" if is_exact(run) else run.replicates_in_words
    sizes = counted(len(layout.scenarios), "scenario"), counted(len(layout.methods), "method")
    return ", ".join([*sizes, replicates])


def what_is_shown(shown: Pivot) -> str:
    """A sentence on how much of the results is shown, or nothing if all are."""
    whole, parts = Pivot.of(shown.results), []
    outputs = "methods and targets" if any(t for _, t in shown.results.outputs) else "methods"
    for axis, noun in (("measure", "measures"), ("scenario", "scenarios"), ("output", outputs)):
        if len(some := shown.distinct(axis)) < (total := len(whole.distinct(axis))):
            parts.append(f"{len(some):,} of {total:,} {noun}")
            whole = whole.only(axis, some)
    return f"This shows {' and '.join(parts)}." if parts else ""


def notes_of(results: Results) -> list[str]:
    run = results.run
    if run.complete:
        data, until = (run.record.get(key) or () for key in ("data_notes", "until_notes"))
        return [*data, *until, *results.notes]
    done = sum(int(run.reader.counts(method).sum()) for method in run.layout.methods)
    planned = sum(int(run.layout.planned[flags].sum()) for flags in run.layout.applies.values())
    total = f"at most {planned:,}" if run.layout.until else f"{planned:,}"
    progress = "" if is_exact(run) else f": {done:,} of {total} results are in"
    return [f"This run is partial{progress}.", *results.notes]


def replay_command(run: StoredRun, tally: Tally, name: str | None = None) -> str | None:
    """The command that shows one replicate with this message. `name` stands for the folder."""
    if "imported" in run.record:
        return None
    scenarios = run.layout.scenarios
    words = ["simstudy", "replay", name or str(run.folder)]
    words += ["--where", scenarios.condition(tally.scenario)] * (len(scenarios) > 1)
    words += ["--replicate", str(tally.replicate)]
    if tally.method.isprintable():
        words += ["--method", tally.method]
    return command_text(words)


def _print_remarks(results: Results, style: str, most: int, hints: Sequence[str] = ()) -> None:
    if notes := [*notes_of(results), *hints]:
        print_remark("\n".join(["", *map(one_line, notes)]), style)
    if shares := shares_display(results, _SCENARIOS_FOR_MESSAGE * most):
        print_remark(f"\n{table_text({}, 'table', shares).rstrip()}", style, wrap=False)
    tallies = results.run.tallies()
    for kind, heading in (("error", "Failures"), ("warning", "Warnings")):
        if not (found := [tally for tally in tallies if tally.kind == kind]):
            continue
        print_remark(f"\n{heading}", style)
        for tally in found[:most]:
            message = one_line(tally.message)
            message = message[:_LONGEST_MESSAGE] + "..." * (len(message) > _LONGEST_MESSAGE)
            count = counted(tally.count, "replicate")
            print_remark(f"  {one_line(tally.method)}, {count}: {message}", style)
            if command := replay_command(results.run, tally):
                print_remark(f"    {command}", style, wrap=False)
        if rest := found[most:]:
            methods = counted(len({tally.method for tally in rest}), "method")
            print_remark(f"  More, from {methods}, in the replicates' `{kind}` column.", style)
