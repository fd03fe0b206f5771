"""From a file or a mapping, and overrides, to a `Study`."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from simstudy.core.errors import Problems, naming, unknown
from simstudy.core.paths import existing_file
from simstudy.core.result import RESULT_FIELDS
from simstudy.measures.cells import OnFailure, failure_rule
from simstudy.study.case_table import case_rows
from simstudy.study.catalog import find_study, group_names
from simstudy.study.code import read_code
from simstudy.study.functions import read_conditions, read_functions
from simstudy.study.given import PythonObjects
from simstudy.study.grid import build_scenarios
from simstudy.study.interpolation import escaped, interpolate
from simstudy.study.model import Method, Reference, Scenarios, Study, Truth
from simstudy.study.names import LEVEL_SETTINGS, check_names
from simstudy.study.override_syntax import Override
from simstudy.study.overrides import apply_overrides, keep_fractional, long_form
from simstudy.study.plain import PLACEHOLDER, Config, checked_expression, plain
from simstudy.study.presentation import Presentation
from simstudy.study.schema import MethodKeys, StudyKeys, check_keys
from simstudy.study.sequences import tidy
from simstudy.study.yaml_text import parse_yaml, read_text
from simstudy.tables.load import RDATASETS


def read_study(
    source: str | Path | Mapping[str, Any],
    overrides: Sequence[str] = (),
    problems: Problems | None = None,
) -> Study:
    """Read a study, adding its mistakes to `problems` and going on with what is valid.

    Without `problems`, the mistakes are raised together. Expressions and the names of measures
    are not checked here.

    Raises
    ------
    InputError
        If nothing can be read: a missing file, broken YAML, `defaults` or table of `cases`.
    """
    if problems is None:
        study = read_study(source, overrides, found := Problems())
        found.raise_any()
        return study
    written, folder, name = _open(source, given := PythonObjects())
    config = {"name": name} | _resolve(written, folder, overrides, given, problems)
    if isinstance(table := config.get("cases"), str):
        with naming("cases"):  # without its factors, nothing else can be checked
            config["cases"] = case_rows(existing_file(table, folder))
    config = given.with_calls(config)
    keys = check_keys(config, problems)
    Presentation.of(keys, problems)  # only checked here: readers take it from the run
    scenarios = _scenarios(config, keys, problems)
    factors = [factor.name for factor in scenarios.factors]
    datasets = _datasets(keys, folder, problems)
    unread = {name: PLACEHOLDER for name in keys.datasets if name not in datasets}
    return Study(
        name=keys.name,
        description=keys.description.strip(),
        seed=keys.seed,
        replicates=keys.replicates,
        until=keys.until,
        scenarios=scenarios,
        parameters=_expressions(keys.parameters, "parameters", problems) | unread,
        datasets=datasets,
        functions=read_functions(keys.functions, problems),
        data=_expressions(keys.data, "data", problems),
        require=read_conditions(keys.require, "require", problems),
        steps=_expressions(keys.steps, "steps", problems),
        truth=_truth(keys.truth, "truth", problems),
        methods=_methods(keys, problems),
        measures=_measures(keys, problems),
        on_failure=keys.on_failure,
        keep=_keep(keys, problems),
        significance=keys.significance,
        confidence=keys.confidence,
        baseline=_baseline(keys, problems),
        proportion_interval=keys.proportion_interval,
        code=read_code(folder, given, problems, keys.python, keys.r, keys.depends),
        timeout=keys.timeout,
        share_draws=_among(
            keys.share_draws, [*factors, *keys.parameters], "share_draws", "factor", problems
        ),
        exact=keys.exact,
        reference=_reference(keys, folder, problems),
        folder=folder,
        config=escaped(config),
        overrides=tuple(overrides),
    )


def _open(source: str | Path | Mapping[str, Any], given: PythonObjects) -> tuple[Config, Path, str]:
    if isinstance(source, Mapping):
        return (
            plain(_with_tidy_arrays(_with_listed_cases(given.take_from(source)))),
            Path.cwd(),
            "study",
        )
    path = find_study(source)
    name = re.sub(r"[^\w .+-]+", "_", path.stem)[:100].strip(" .+-") or "study"
    return plain(parse_yaml(read_text(path), path)), path.parent, name


def _with_listed_cases(source: Mapping[str, Any]) -> Mapping[str, Any]:
    table: Any = source.get("cases")
    if not hasattr(table, "columns"):
        return source
    with naming("cases"):
        return {**source, "cases": case_rows(table)}


def _with_tidy_arrays(source: Mapping[str, Any]) -> Mapping[str, Any]:
    if not isinstance(grid := source.get("grid"), Mapping):
        return source
    tidied = {name: tidy(x) if isinstance(x, np.ndarray) else x for name, x in grid.items()}
    return {**source, "grid": tidied}


def _resolve(
    config: Config, folder: Path, written: Sequence[str], given: PythonObjects, problems: Problems
) -> Config:
    overrides = []
    for text in written:
        with problems.at(""):
            overrides.append(Override.parse(text))
    groups = group_names(folder) if overrides else []
    choices = [override for override in overrides if _chooses_option(override, groups)]
    if config.get("defaults") or choices:
        from simstudy.study.compose import compose

        config = compose(config, folder, choices)
    config.pop("defaults", None)
    others = [override for override in overrides if override not in choices]
    changed = apply_overrides(config, others, groups, problems)
    if given.functions or changed.get("python") or changed.get("r"):
        keep_fractional(config, changed)
    config = interpolate(changed, problems)
    known = StudyKeys.model_fields
    return {key: value for key, value in config.items() if value is not None or key not in known}


def _chooses_option(override: Override, groups: Collection[str]) -> bool:
    if override.key.split("@")[0] not in groups or override.text.startswith("{"):
        return False
    if override.prefix == "~":
        return override.key not in StudyKeys.model_fields
    return not override.is_sweep


def _scenarios(config: Config, keys: StudyKeys, problems: Problems) -> Scenarios:
    cases_first = [key for key in config if key in ("grid", "cases")] == ["cases", "grid"]
    scenarios = build_scenarios(keys, cases_first, problems)
    _check_defined_names(keys, [factor.name for factor in scenarios.factors], problems)
    _check_level_settings(config, scenarios, problems)
    return scenarios


def _check_defined_names(keys: StudyKeys, factors: list[str], problems: Problems) -> None:
    sections: dict[str, Collection[str]] = {
        "grid": keys.grid,
        "cases": [name for name in factors if name not in keys.grid],
        "parameters": keys.parameters,
        "datasets": keys.datasets,
        "data": keys.data,
        "steps": keys.steps,
    }
    check_names(sections, problems)


def _check_level_settings(config: Config, scenarios: Scenarios, problems: Problems) -> None:
    for factor in scenarios.factors:
        if factor.name not in LEVEL_SETTINGS:
            continue
        if factor.name in config:
            problems.add(factor.name, "it is both a key and a factor. Remove one of them")
        for level in factor.levels:
            if not isinstance(level, float) or level <= 0 or level >= 1:
                problems.add(factor.name, f"levels must be numbers between 0 and 1, not {level!r}")
                break


def _expressions(entries: Config, key: str, problems: Problems) -> dict[str, str]:
    return {
        name: checked_expression(value, f"{key}.{name}", problems)
        for name, value in entries.items()
    }


def _truth(written: Any, key: str, problems: Problems) -> Truth | None:
    if isinstance(written, dict):
        return _expressions(written, key, problems) or None
    return None if written is None else checked_expression(written, key, problems)


def _methods(keys: StudyKeys, problems: Problems) -> dict[str, Method]:
    if not keys.methods and not any(problem.key == "methods" for problem in problems.found):
        problems.add("methods", "a study needs at least one method, such as `average: mean(x)`")
    if any(not name.strip() for name in keys.methods):
        problems.add("methods", "a method needs a name")
    return {
        name: _method(long_form(written), f"methods.{name}", problems)
        for name, written in keys.methods.items()
    }


def _method(written: Config, key: str, problems: Problems) -> Method:
    _among(list(written), MethodKeys.model_fields, key, "key", problems)
    if "value" not in written:
        problems.add(key, "a method with keys of its own needs its expression under `value`")
    where = written.get("where")
    return Method(
        checked_expression(written.get("value", PLACEHOLDER), key, problems),
        _truth(written.get("truth"), f"{key}.truth", problems),
        None if where is None else checked_expression(where, f"{key}.where", problems),
        _on_failure(written.get("on_failure"), f"{key}.on_failure", problems),
    )


def _on_failure(written: Any, key: str, problems: Problems) -> OnFailure | None:
    with problems.at(key):
        return None if written is None else failure_rule(written)
    return None


def _among(
    names: list[str], choices: Collection[str], key: str, what: str, problems: Problems
) -> tuple[str, ...]:
    for name in names:
        if name not in choices:
            problems.add(key, unknown(what, name, choices))
    return tuple(name for name in dict.fromkeys(names) if name in choices)


def _measures(keys: StudyKeys, problems: Problems) -> tuple[str, ...] | None:
    if keys.measures == []:
        problems.add("measures", "the list is empty. Leave the key out to get the usual measures")
    return tuple(dict.fromkeys(keys.measures)) if keys.measures else None


def _keep(keys: StudyKeys, problems: Problems) -> tuple[str, ...]:
    fields = _among(keys.keep, (*RESULT_FIELDS, "all"), "keep", "result field", problems)
    return RESULT_FIELDS if "all" in fields else fields


def _baseline(keys: StudyKeys, problems: Problems) -> str:
    chosen = [] if keys.baseline is None else [keys.baseline]
    valid = _among(chosen, keys.methods, "baseline", "method", problems)
    return next(iter(valid or keys.methods), "")


def _datasets(keys: StudyKeys, folder: Path, problems: Problems) -> dict[str, str]:
    datasets = {}
    for name, written in keys.datasets.items():
        with problems.at(f"datasets.{name}"):
            packaged = str(written).startswith(RDATASETS)
            datasets[name] = str(written if packaged else existing_file(written, folder))
    return datasets


def _reference(keys: StudyKeys, folder: Path, problems: Problems) -> Reference | None:
    if (table := keys.reference) is not None:
        with problems.at("reference.file"):
            return Reference(existing_file(table.file, folder), table.source, table.replicates)
    return None
