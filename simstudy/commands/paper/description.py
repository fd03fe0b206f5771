"""The description of a study for a paper: its design, and then how it was carried out."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from simstudy.commands.report.design import Entry, Passage, ademp, measure_term, shown_study
from simstudy.commands.report.privacy import without_folders
from simstudy.render.summary.failures import failed_units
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
    if not is_exact(run):
        parts["Replicates and Monte Carlo error"] = list(_precision(results))
    return parts | {"Failures": list(_failures(results)), "Software": [_software(run)]}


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
    yield [
        Entry(measure_term(labels, name), _spread(results, place))
        for place, name in enumerate(results.measures)
    ]


def _spread(results: Results, measure: int) -> str:
    errors = results.numbers("mcse", np.flatnonzero(results.measure == measure))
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
        yield from (" ".join(_rules(run)), entries)
    else:
        yield "No method failed, gave a missing value or raised a warning."
    for share in shares(run.reader):
        ends = (f"{100 * end(share.values):.3g}%" for end in (np.nanmin, np.nanmax))
        amount = " to ".join(dict.fromkeys(ends))
        if share.kind == "rejected":
            yield f"Of a scenario's draws of {share.of}, {amount} were rejected and drawn again."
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
    others = [
        f"{name.removeprefix('r:')} {version}"
        for name, version in versions.items()
        if not name.startswith("simstudy ")
    ]
    words = f"The study was run by simstudy {own} on Python {python}, with {', '.join(others)}."
    git = run.record.get("git") or {}
    if git.get("commit"):
        changes = ", with uncommitted changes" if git.get("dirty") else ""
        words += f" Its files were at the git commit {git['commit'][:12]}{changes}."
    return words


def as_latex(parts: Mapping[str, Sequence[Passage]]) -> str:
    def item(entry: Entry) -> str:
        pieces = re.split(r"(?<=[(,/*_])(?=\w)", one_line(entry.code))
        code = r"\allowbreak{}".join(map(latex.escaped, pieces))
        text = rf"\texttt{{{code}}}" if code else ""
        return rf"\item[{{{latex.escaped(entry.term)}:}}] {latex.escaped(entry.words)}{text}"

    def block(content: Passage) -> str:
        if isinstance(content, str):
            return latex.escaped(content)
        items = map(item, content)
        return "\n".join([r"\begin{description}\raggedright", *items, r"\end{description}"])

    sections = ([rf"\subsection*{{{name}}}", *map(block, own)] for name, own in parts.items())
    return "\n\n".join(text for section in sections for text in section) + "\n"


def as_markdown(parts: Mapping[str, Sequence[Passage]]) -> str:
    def item(entry: Entry) -> str:
        fence = "`" * (max(map(len, re.findall("`+", entry.code)), default=0) + 1)
        code = f"{fence} {one_line(entry.code)} {fence}" if entry.code else ""
        return f"- **{markdown.escaped(entry.term)}**: {markdown.escaped(entry.words)}{code}"

    def block(content: Passage) -> str:
        return (
            markdown.escaped(content) if isinstance(content, str) else "\n".join(map(item, content))
        )

    sections = ([f"## {name}", *map(block, own)] for name, own in parts.items())
    return "\n\n".join(text for section in sections for text in section) + "\n"
