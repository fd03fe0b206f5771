"""The description of a study for a paper: its design, and then how it was carried out."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from simstudy.commands.report.design import Entry, Passage, ademp, measure_term, shown_study
from simstudy.commands.report.privacy import without_folders
from simstudy.commands.solve.solution import Solution, is_solution
from simstudy.core.arrays import Bools
from simstudy.providers.study_code import OBJECTS_FILE
from simstudy.render.summary.failures import failed_units, failure_rules
from simstudy.render.summary.pivot import MOST_NAMED_TARGETS
from simstudy.render.summary.results import Results, is_exact
from simstudy.render.tables import latex, markdown
from simstudy.render.tables.display import one_line
from simstudy.render.tables.numbers import counted, plain_number
from simstudy.store.counts import shares
from simstudy.store.folder import StoredRun

_LONGEST_MESSAGE = 200
_INTERVALS = {"wilson": "Wilson's", "clopper-pearson": "Clopper and Pearson's"}


def description(results: Results) -> dict[str, list[Passage]]:
    run = results.run
    parts = ademp(results, shown_study(run))
    parts["Methods"] += _own_code(run, parts)
    if is_solution(run):
        parts["Performance measures"].append(_search(Solution.load(run)))
    if not is_exact(run):
        parts["Replicates and Monte Carlo error"] = list(_precision(results))
    return parts | {"Failures": list(_failures(results)), "Software": [_software(run)]}


def _own_code(run: StoredRun, parts: Mapping[str, Sequence[Passage]]) -> Iterator[Passage]:
    """Where the author's functions are, and what those that the design calls say of themselves."""
    if not (sources := _sources(run)):
        return
    yield f"The study's own functions are in {', '.join(sources)}."
    lists = (own for passages in parts.values() for own in passages if not isinstance(own, str))
    called = {name for own in lists for entry in own for name in re.findall(r"\w+", entry.code)}
    summaries = {}
    for source in sources.values():
        with suppress(SyntaxError, ValueError):  # R has no docstrings
            for node in ast.parse(source).body:
                if isinstance(node, ast.FunctionDef) and node.name in called:
                    summaries[node.name] = (ast.get_docstring(node) or "").partition("\n\n")[0]
    if entries := [Entry(name, summary) for name, summary in summaries.items() if summary]:
        yield entries


def _sources(run: StoredRun) -> dict[str, str]:
    files = {place: run.folder / place for place in run.code_files()}
    return {
        place.partition("/")[2] or place: file.read_text("utf-8", "replace")
        for place, file in files.items()
        if file.name != OBJECTS_FILE and file.exists()
    }


def _search(solution: Solution) -> str:
    question, labels = solution.question, solution.run.presentation.labels
    return (
        f"{labels.of('factors', question.factor)} was searched from {plain_number(question.low)} "
        f"to {plain_number(question.high)} for the value at which "
        f"{labels.of('measures', question.measure)} {question.relation} {question.goal:g}. "
        "Its levels above are those near the answers."
    )


def _precision(results: Results) -> Iterator[Passage]:
    run, labels = results.run, results.run.presentation.labels
    sentences = [f"The measures rest on {run.replicates_in_words} of each scenario."]
    if until := run.layout.until:
        goals = (f"{goal:g} for {labels.of('measures', name)}" for name, goal in until.items())
        sentences.append(
            f"A scenario stopped once its Monte Carlo standard errors were at most "
            f"{' and '.join(goals)}, or at {counted(run.layout.replicates, 'replicate')}."
        )
        sentences += run.record.get("until_notes") or ()
    if any(measure.is_proportion for measure in results.definitions):
        limits = _INTERVALS[run.layout.proportion_interval]
        sentences.append(f"The 95% Monte Carlo limits of a proportion are {limits}.")
    if own := [labels.of("measures", m.name) for m in results.definitions if m.is_users]:
        sentences.append(f"The errors of {', '.join(own)} come from a bootstrap of the replicates.")
    yield " ".join(
        [*sentences, "Over all scenarios and methods, the Monte Carlo standard errors are:"]
    )
    yield list(_errors(results))


def _errors(results: Results) -> Iterator[Entry]:
    """Those of each measure, and of each target, since their scales may differ."""
    labels = results.run.presentation.labels
    target_of_row = np.array([target for _, target in results.outputs])[results.output]
    for place, name in enumerate(results.measures):
        term, rows = measure_term(labels, name), results.measure == place
        targets = dict.fromkeys(target_of_row[rows].tolist())
        if not 1 < len(targets) <= MOST_NAMED_TARGETS:
            yield Entry(term, _spread(results, rows))
            continue
        for target in targets:
            own = ", ".join(filter(None, [term, labels.of("targets", target)]))
            yield Entry(own, _spread(results, rows & (target_of_row == target)))


def _spread(results: Results, rows: Bools) -> str:
    errors = results.numbers("mcse", np.flatnonzero(rows))
    if not len(errors := errors[~np.isnan(errors)]):
        return "not defined"
    return f"median {plain_number(np.median(errors), 2)}, largest {plain_number(errors.max(), 2)}"


def _failures(results: Results) -> Iterator[Passage]:
    run, labels = results.run, results.run.presentation.labels
    entries = [
        Entry(labels.of("methods", method), words)
        for method in run.layout.methods
        if (words := " ".join(_mishaps(results, method)))
    ]
    if entries:
        if not any(failure_rules(run)):  # or the measures' section has said it
            yield " ".join(_rules(run))
        yield entries
    else:
        yield "No method failed, gave a missing value or raised a warning."
    for share in shares(run.reader):
        ends = (f"{100 * end(share.values):.3g}%" for end in (np.nanmin, np.nanmax))
        amount = " to ".join(dict.fromkeys(ends))
        if share.kind == "rejected":
            yield f"Of a scenario's draws of {share.of}, {amount} were rejected and drawn again."
        elif amount == "0%":
            yield f"{labels.of('methods', share.of)} never took its fallback."
        else:
            method = labels.of("methods", share.of)
            yield f"{method} took a fallback in {amount} of a scenario's replicates."


def _rules(run: StoredRun) -> Iterator[str]:
    layout, labels = run.layout, run.presentation.labels
    counting = [labels.of("methods", m) for m in layout.methods if layout.rule_for(m) == "count"]
    yield f"{failed_units(run, as_misses=False)}."
    if counting:
        rule = failed_units(run, as_misses=True).lower()
        yield f"But in the proportions of {', '.join(counting)}, {rule}."


def _mishaps(results: Results, method: str) -> Iterator[str]:
    unit = "outcome" if is_exact(results.run) else "replicate"
    own = np.array([name == method for name, _ in results.outputs], bool)
    rows = np.flatnonzero(own[results.output])
    used, failed = results.numbers("used", rows), results.numbers("failed", rows)
    if failed.any():
        worst = (failed / np.maximum(used + failed, 1)).max()
        yield f"Up to {100 * worst:.3g}% of a scenario's {unit}s gave no usable result."
    tallies = [tally for tally in results.run.tallies() if tally.method == method]
    for kind, noun in (("error", "An error"), ("warning", "A warning")):
        if counts := Counter({t.message: t.count for t in tallies if t.kind == kind}):
            message = without_folders(counts.most_common(1)[0][0])[:_LONGEST_MESSAGE].rstrip(".")
            yield f"{noun} arose in {counted(counts.total(), unit)} in all, most often: {message}."


def _software(run: StoredRun) -> str:
    versions = {name: version for name, version in run.record["packages"].items() if version}
    own, python = versions.pop("simstudy", ""), versions.pop("python", "")
    others = [f"{n} {v}" for n, v in versions.items() if not n.startswith(("simstudy ", "r:"))]
    words = f"The study was run by simstudy {own} on Python {python}, with {', '.join(others)}."
    if of_r := {name[2:]: version for name, version in versions.items() if name.startswith("r:")}:
        words += f" Its R code ran in R {of_r.pop('R', '')}"
        # Packages load dozens of others, which the folder that makes it all again lists.
        named = set(re.findall(r"[\w.]+", " ".join(_sources(run).values())))
        packages = ", ".join(f"{name} {of_r[name]}" for name in of_r if name in named)
        words += f", with {packages}." if packages else "."
    git = run.record.get("git") or {}
    if git.get("commit"):
        changes = ", with uncommitted changes" if git.get("dirty") else ""
        words += f" Its files were at the git commit {git['commit'][:12]}{changes}."
    return words


def as_latex(parts: Mapping[str, Sequence[Passage]]) -> str:
    def item(entry: Entry) -> str:
        text = latex.typewritten(entry.code) if entry.code else ""
        return rf"\item[{{{latex.escaped(entry.term)}:}}] {latex.escaped(entry.words)}{text}"

    def block(content: Passage) -> str:
        if isinstance(content, str):
            return rf"\noindent {latex.escaped(content)}"
        items = map(item, content)
        start = r"\begin{description}\raggedright\setlength{\itemsep}{0pt}"
        return "\n".join([start, *items, r"\end{description}"])

    sections = ([rf"\subsection*{{{name}}}", *map(block, own)] for name, own in parts.items())
    return "\n\n".join(text for section in sections for text in section) + "\n"


def as_markdown(parts: Mapping[str, Sequence[Passage]]) -> str:
    def item(entry: Entry) -> str:
        fence = "`" * (max(map(len, re.findall("`+", entry.code)), default=0) + 1)
        space = " " if "`" in entry.code else ""
        code = f"{fence}{space}{one_line(entry.code)}{space}{fence}" if entry.code else ""
        return f"- **{markdown.escaped(entry.term)}**: {markdown.escaped(entry.words)}{code}"

    def block(content: Passage) -> str:
        return (
            markdown.escaped(content) if isinstance(content, str) else "\n".join(map(item, content))
        )

    sections = ([f"## {name}", *map(block, own)] for name, own in parts.items())
    return "\n\n".join(text for section in sections for text in section) + "\n"
