"""A run for each combination of swept values."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from simstudy.core.errors import InputError, RunError
from simstudy.core.paths import check_writable
from simstudy.engine.execute import Options, run_prepared
from simstudy.engine.identity import identify
from simstudy.engine.prepare import Prepared, StudySource, prepare
from simstudy.providers.child.digests import digest
from simstudy.providers.study_code import OBJECTS_FILE
from simstudy.store.folder import StoredRun
from simstudy.store.locate import runs_in
from simstudy.store.record import RecordedRun
from simstudy.study.catalog import folder_of, group_options
from simstudy.study.override_syntax import expand_globs, expand_sweeps


def run_sweep(source: StudySource, overrides: Sequence[str], options: Options) -> list[StoredRun]:
    """No run starts unless all are valid, and all are of the study as it was at the start."""
    check_writable("--out", options.out)
    overrides = expand_globs(overrides, lambda group: group_options(folder_of(source), group))
    sweep, names, versions = expand_sweeps(overrides), set(), []
    for chosen in sweep:
        try:
            with prepare(source, chosen) as prepared:
                names.add(prepared.design.study.name)
                versions.append(_version(prepared))
        except InputError as error:
            raise InputError(f"with {' '.join(chosen)}: {error}" if chosen else error) from error
    earlier = [] if options.fresh else [r for r in runs_in(options.out, 2) if r.name in names]
    whole, runs = _sweep_record(overrides, len(sweep), options, earlier), []
    for number, (chosen, version) in enumerate(zip(sweep, versions, strict=True), 1):
        with prepare(source, chosen, options.threads) as prepared:
            _refuse_changed(version, _version(prepared))
            runs.append(
                run_prepared(prepared, replace(options, sweep_place=whole | {"number": number}))
            )
    return runs


def _version(prepared: Prepared) -> dict[str, str]:
    version: dict[str, str] = {}
    for inputs in (provider.inputs for provider in prepared.code.providers.values()):
        version |= {
            str(p): digest(text) for p, text in inputs.sources.items() if p.name != OBJECTS_FILE
        }
        version |= {
            r.name: str(found.digest) for r, found in inputs.found.items() if r.kind == "file"
        }
    return version | {"the study or its data": identify(prepared.design).study}


def _refuse_changed(then: dict[str, str], now: dict[str, str]) -> None:
    """Each run reads the files anew, and their table would put an edit down to the overrides."""
    for name in then:
        if now.get(name, then[name]) != then[name]:
            raise RunError(
                f"{name} was changed while the sweep ran. Run the same command again, "
                "which keeps the results that still hold"
            )


def _sweep_record(
    overrides: Sequence[str], count: int, options: Options, earlier: Sequence[RecordedRun]
) -> dict[str, Any]:
    """That of the same sweep if it was cut short, so that it makes none of its runs twice."""
    share = None if options.shard is None else str(options.shard)
    new = {"started": datetime.now(UTC).isoformat(), "overrides": list(overrides), "runs": count}
    new["fresh"] = options.fresh
    for run in earlier:
        sweep_place = run.record.get("sweep") or {}
        if sweep_place.get("overrides") == new["overrides"] and run.record.get("shard") == share:
            ended = sweep_place["number"] == count and "finished" in run.record
            return (
                new
                if ended
                else new | {"started": sweep_place["started"], "fresh": sweep_place.get("fresh")}
            )
    return new
