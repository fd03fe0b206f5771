"""A run's design in the order of ADEMP (Morris, White and Crowther, 2019), for any format."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from simstudy.core.errors import Problems
from simstudy.core.mathematics import plain_text
from simstudy.core.run_files import STUDY_FILE
from simstudy.measures.measure import Measure
from simstudy.providers.python.given import own_names
from simstudy.providers.study_code import OBJECTS_LISTING
from simstudy.render.summary.failures import failure_rules
from simstudy.render.summary.results import Results
from simstudy.render.tables.numbers import counted
from simstudy.render.wording import measure_words
from simstudy.store.arrow import level_label
from simstudy.store.folder import StoredRun
from simstudy.study.model import Factor, Study
from simstudy.study.presentation import Labels
from simstudy.study.read import read_study

_MOST_LEVELS = 24
_OF_ESTIMATES = {
    "mean": "mean",
    "median": "median",
    "quantile": "{} quantile",
    "sd": "standard deviation",
}


@dataclass(frozen=True)
class Entry:
    """A term, with words about it or code for it, or both."""

    term: str
    words: str = ""
    code: str = ""


#: A paragraph, or a list of entries.
Passage: TypeAlias = str | Sequence[Entry]


def shown_study(run: StoredRun) -> Study | None:
    """The study is only shown, so a file of code or data that is no longer there does no harm."""
    file = run.folder / STUDY_FILE
    return read_study(file, (), Problems()) if file.exists() else None


def ademp(results: Results, study: Study | None) -> dict[str, list[Passage]]:
    """Each heading with what stands under it. Results made elsewhere have no study."""
    run, labels = results.run, results.run.presentation.labels
    parts: dict[str, Iterable[Passage]] = {
        "Aims": [run.record.get("description") or "The study has no description."],
        "Data-generating mechanisms": _mechanisms(run, study, labels),
        "Estimands": [list(_truths(study, labels)) or "The study names no true value."]
        if study
        else [],
        "Methods": _methods(run, study, labels),
        "Performance measures": _measures(results, labels),
    }
    names = _given_names(run)
    found = {
        heading: [_with_own_names(block, names) for block in blocks if block]
        for heading, blocks in parts.items()
    }
    return {heading: blocks for heading, blocks in found.items() if blocks}


def _given_names(run: StoredRun) -> dict[str, str]:
    files = (run.folder / place for place in run.code_files())
    listing = next((f for f in files if f.name == OBJECTS_LISTING and f.exists()), None)
    return own_names(listing.read_text("utf-8")) if listing else {}


def _with_own_names(passage: Passage, names: Mapping[str, str]) -> Passage:
    """A function that was given from Python is called `_x` in the line of `x`."""
    if isinstance(passage, str):
        return passage
    return [
        replace(entry, code=re.sub(r"^_\w+(?=\()", lambda m: names.get(m[0], m[0]), entry.code))
        for entry in passage
    ]


def _mechanisms(run: StoredRun, study: Study | None, labels: Labels) -> Iterator[Passage]:
    scenarios, config = run.layout.scenarios, study.config if study else {}
    if scenarios.factors:
        together = ", some of which vary together," if config.get("cases") else ""
        yield f"These factors{together} give {counted(len(scenarios), 'scenario')}:"
        entries = [entry for factor in scenarios.factors for entry in _levels(factor, labels)]
        entries += _cases(run, config.get("cases"), labels)
        where = config.get("where")
        yield [*entries, Entry("Kept where", code=str(where))] if where else entries
    if study is None:
        return
    sections: dict[str, Mapping[str, str]] = {
        "Data sets:": config.get("datasets", {}),
        "Fixed within a scenario:": study.parameters,
        "Functions:": {function.head: str(function) for function in study.functions.values()},
        "In each replicate:": study.data,
    }
    for words, lines in sections.items():
        if lines:
            yield from (words, _lines(lines))
    if study.require:
        yield [Entry("Drawn again until", code=" and ".join(study.require))]
    yield " ".join(_sampling(run, study, labels))


def _cases(run: StoredRun, cases: object, labels: Labels) -> Iterator[Entry]:
    """Which levels go together, which the list of each factor's does not say."""
    scenarios = run.layout.scenarios
    names = cases[0] if isinstance(cases, list) and cases else ()
    factors = {place: f for place, f in enumerate(scenarios.factors) if f.name in names}
    rows = dict.fromkeys(map(tuple, scenarios.codes[:, list(factors)].tolist()))
    if len(factors) > 1 and len(rows) <= _MOST_LEVELS:
        levels = (
            (
                labels.of(f.name, level_label(f.levels[code]))
                for f, code in zip(factors.values(), row, strict=True)
            )
            for row in rows
        )
        title = ", ".join(labels.of("factors", factor.name) for factor in factors.values())
        yield Entry(f"({title})", ", ".join(f"({', '.join(own)})" for own in levels))


def _sampling(run: StoredRun, study: Study, labels: Labels) -> Iterator[str]:
    if study.exact:
        yield "Every outcome is enumerated with its probability,"
        yield "so the results have no Monte Carlo error."
        return
    yield f"Each scenario has {run.replicates_in_words}, from the seed {study.seed}."
    yield "Every method sees the same data."
    if factors := [labels.of("factors", n) for n in study.share_draws if n not in study.parameters]:
        yield f"The levels of {', '.join(factors)} share their random numbers."
    if parameters := [name for name in study.share_draws if name in study.parameters]:
        yield f"Scenarios share their draw of {', '.join(parameters)}."


def _levels(factor: Factor, labels: Labels) -> Iterator[Entry]:
    names = [level_label(level) for level in factor.levels]
    shown = [_named(labels, factor.name, n) for n in names]
    title = _named(labels, "factors", factor.name)
    if len(names) > _MOST_LEVELS:
        yield Entry(title, f"{', '.join([*shown[:3], '...', shown[-1]])} ({len(names):,} levels)")
    elif factor.expressions:
        for name, level in zip(names, shown, strict=True):
            yield Entry(f"{title} = {level}", code=factor.expressions[name])
    else:
        yield Entry(title, ", ".join(shown))


def _truths(study: Study, labels: Labels) -> Iterator[Entry]:
    """Whose estimand each is, and its expression."""
    own = [(labels.of("methods", name), m.truth) for name, m in study.methods.items() if m.truth]
    others = [("Other methods" if own else "Every method", study.truth)]
    for owner, truth in own + others * (len(own) < len(study.methods)):
        if isinstance(truth, str):
            yield Entry(owner, code=re.sub(r"^(-?\d+)\.0$", r"\1", truth))
        elif truth:
            for name, text in truth.items():
                term = labels.of("methods" if name in study.methods else "targets", name)
                yield Entry(f"{owner}, {term}" if own else term, code=text)


def _methods(run: StoredRun, study: Study | None, labels: Labels) -> Iterator[Passage]:
    if study is None:
        yield ", ".join(run.layout.methods)
        return
    if study.steps:
        yield from ("They share these steps:", _lines(study.steps), "The methods are:")
    yield [
        Entry(
            labels.of("methods", name), code=f"{m.value}  where {m.where}" if m.where else m.value
        )
        for name, m in study.methods.items()
    ]


def _measures(results: Results, labels: Labels) -> Iterator[Passage]:
    layout = results.run.layout
    yield [Entry(measure_term(labels, m.name), _described(m)) for m in results.definitions]
    kinds = [measure.kind for measure in results.definitions if measure.probability is None]
    sentences = []
    if "rejection" in kinds and "significance" not in layout.factor_names:
        sentences.append(f"The significance level is {layout.significance}.")
    if "coverage" in kinds and "confidence" not in layout.factor_names:
        sentences.append(f"The nominal coverage is {layout.confidence}.")
    if "relative_precision" in kinds:
        sentences.append(f"The baseline method is {labels.of('methods', layout.baseline)}.")
    yield " ".join([*sentences, *failure_rules(results.run)])


def _described(measure: Measure) -> str:
    """The reference says what a measure can be of, and a design says what it is of."""
    if measure.kind not in _OF_ESTIMATES:
        return measure.description
    subject = measure.expression.text if measure.expression else "estimate"
    subject = "the estimates" if subject == "estimate" else subject
    given = f", given {measure.given.text}" if measure.given else ""
    if measure.is_proportion:
        return f"How often {subject}{given}."
    return f"The {_OF_ESTIMATES[measure.kind].format(measure.probability)} of {subject}{given}."


def measure_term(labels: Labels, name: str) -> str:
    return labels.of("measures", name, measure_words(name))


def _lines(lines: Mapping[str, str]) -> list[Entry]:
    return [Entry(name, code=str(text)) for name, text in lines.items()]


def _named(labels: Labels, group: str, name: str) -> str:
    """A label with the name that the code knows it by."""
    label = labels.of(group, name)
    return label if plain_text(label).lower() == name.lower() else f"{label} ({name})"
