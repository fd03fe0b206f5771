"""Going on with an unfinished run, and taking what earlier runs have already computed."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from functools import partial

from simstudy.core.errors import RunError
from simstudy.engine.identity import Identity
from simstudy.engine.modules import Modules
from simstudy.engine.prepare import Prepared
from simstudy.engine.provenance import packages
from simstudy.engine.recheck import Recheck, has_all_fields, sample, still_holds
from simstudy.engine.recording import Recording
from simstudy.engine.work import results_in
from simstudy.store.block import Ranges, Work
from simstudy.store.files import writing
from simstudy.store.fingerprints import Fingerprints
from simstudy.store.folder import StoredRun
from simstudy.store.layout import Layout
from simstudy.store.lock import holding
from simstudy.store.record import RecordedRun
from simstudy.store.reusable import StoredResults
from simstudy.store.writer import PartWriter

_RANGES, _REPLICATES = 10_000, 200_000  # of a fresh run, to compare an older one with


class Reuse:
    """Nothing is taken unless its fingerprint, modules and a recomputed sample all agree."""

    def __init__(
        self,
        prepared: Prepared,
        identity: Identity,
        modules: Modules,
        earlier: Sequence[RecordedRun],
        say: Callable[[str], None],
    ) -> None:
        self.recording = Recording.of(prepared)
        self._prepared = prepared
        self._identity = identity
        self._modules = modules
        self._earlier = earlier
        self._say = say
        self._unsaid: dict[str, Counter[str]] = {}
        self._distrusted: set[str] = set()

    def unfinished(self, shard: str | None) -> list[RecordedRun]:
        return [run for run in self._earlier if self._is_unfinished(run, shard)]

    def finished(self, turn: object, shard: str | None, wanted: Work) -> StoredRun | None:
        """The run that this turn of a sweep has already made, if it is whole and still holds."""
        for found in self._earlier:
            same = self._is_same(found, shard) and found.record.get("sweep") == turn
            if same and "finished" in found.record:
                with suppress(RunError):
                    results = StoredResults(StoredRun(found.folder))
                    held = {method: results.held(method) for method in wanted}
                    if not results.faults and self._trusts(results, held):
                        self._say(f"Keeping {found.id}, which this sweep has already made.")
                        return results.run
        return None

    def resume(
        self, shard: str | None, wanted: Work, locks: ExitStack
    ) -> tuple[StoredRun, Work] | None:
        """An unfinished run of this very study, now held in `locks`, and what it lacks."""
        for found in self.unfinished(shard):
            with ExitStack() as own:
                try:
                    held = own.enter_context(holding(found.folder))
                    run = StoredRun(found.folder)  # it may have finished in the meantime
                    results = (
                        StoredResults(run) if held and self._is_unfinished(run, shard) else None
                    )
                except RunError as error:
                    self._say(f"Not resumed: {error}")
                    continue
                if results is not None and (left := self._go_on(results, wanted)) is not None:
                    locks.push(own.pop_all())
                    return run, left
        return None

    def explain_new_start(self, shard: str | None) -> None:
        """Say so if an upgrade keeps the latest run from going on, while it can still be undone."""
        latest = next((run for run in self._earlier if run.record.get("shard") == shard), None)
        if latest is None or latest.status != "partial":
            return
        then, now = latest.record.get("packages", {}), packages()
        changed = [f"{name} {then[name]}" for name in now if then.get(name, now[name]) != now[name]]
        if changed:
            self._say(f"Starting again, since {latest.id} was begun with {', '.join(changed)}.")

    def take(
        self, earlier: Iterable[RecordedRun], left: Work, writer: PartWriter
    ) -> tuple[Work, dict[str, int]]:
        """Copy what there is of the work. Give the rest, and the results taken from each run."""
        taken = {}
        for found in earlier:
            if not results_in(left):
                break
            if (results := self._open_results(found, left, writer.layout)) is None:
                continue
            then = Recording.recorded(found.record)
            same = self.recording.same_rules(then)
            self._vet(results, left, then)
            adapt = None if same else partial(self.recording.adapt, then, writer.layout)
            before, left = left, results.copy(left, writer, adapt)
            self._say_faults(results)
            if count := results_in(before) - results_in(left):
                taken[found.id] = count
                counts = self._unsaid.setdefault(found.id, Counter())
                counts += Counter({m: before[m].rows - left[m].rows for m in left})
        return left, taken

    def say_taken(self) -> None:
        """Say what has been taken since this was last said."""
        for run, counts in self._unsaid.items():
            self._say(f"Reused {counts.total():,} results of {', '.join(counts)} from {run}.")
        self._unsaid.clear()

    def _is_same(self, run: RecordedRun, shard: str | None) -> bool:
        same = run.record.get("fingerprints", {}).get("study") == self._identity.study
        return bool(same and run.record.get("shard") == shard)

    def _is_unfinished(self, run: RecordedRun, shard: str | None) -> bool:
        return self._is_same(run, shard) and run.record["status"] == "partial"

    def _trusts(self, results: StoredResults, held: Work) -> bool:
        """Whether the user's Python still stands behind a run of this very study."""
        if "python" not in results.run.record:  # there is none, or nothing was saved
            return True
        return self._python_holds(
            results, {m: held[m] for m in sorted(self._identity.python)}, True
        )

    def _go_on(self, results: StoredResults, wanted: Work) -> Work | None:
        results.check_parts()
        held = {method: results.held(method) for method in wanted}
        if not self._trusts(results, held):
            return None
        if results.faults:
            self._say_faults(results)
            with writing(results.run.folder):
                for path in results.faults:
                    path.unlink()
            return self._go_on(
                StoredResults(results.run), wanted
            )  # a joined part may have hidden others
        done, total = results_in(held), results_in(wanted)
        self._say(f"Resuming {results.run.id}, which has {done:,} of {total:,} results.")
        return {method: ranges.without(held[method]) for method, ranges in wanted.items()}

    def _open_results(self, found: RecordedRun, left: Work, layout: Layout) -> StoredResults | None:
        identity, recipes = self._identity, found.record.get("fingerprints", {}).get("methods", {})
        methods = [
            method
            for method, own in identity.recipes.items()
            if method in left
            and left[method].rows
            and method not in self._distrusted
            and not set(own).isdisjoint(recipes.get(method, ()))
            and self.recording.can_use(Recording.recorded(found.record), method)
        ]
        if not methods or found.status == "running":
            return None
        try:
            then, origins = Fingerprints.load(found.folder), {}
            for method in methods:
                places = identity.fingerprints.origins(then, method)
                own = places[left[method].scenarios]
                if ((own >= 0) & (left[method].starts < then.replicates[own])).any():
                    origins[method] = places
            return StoredResults(StoredRun(found.folder), layout, origins) if origins else None
        except RunError as error:
            self._say(f"Not reused: {error}")
            return None

    def _vet(self, results: StoredResults, left: Work, then: Recording) -> None:
        """Withdraw the methods whose stored results cannot be trusted."""
        same_rules = self.recording.same_rules(then)
        doubted = [m for m in results.origins if m in self._identity.python or not same_rules]
        offered = {method: results.held(method).within(left[method]) for method in doubted}
        if self._prepared.design.costly and self.recording.keeps_more(then):
            # The pilot saw the fields of costly calls in one scenario, and others may have more.
            for method in doubted:
                if not has_all_fields(self._prepared, results, method, offered[method]):
                    del results.origins[method], offered[method]
        python = {m: offered.pop(m) for m in sorted(self._identity.python.intersection(offered))}
        trusted = results_in(python) > 0 and self._python_holds(results, python, same_rules)
        for method in () if trusted else python:
            del results.origins[method]
        for method, ranges in offered.items():
            if not self._holds(results, method, ranges, same_rules):
                del results.origins[method]

    def _python_holds(self, results: StoredResults, offered: Work, same_rules: bool) -> bool:
        """Whether the user's Python still stands behind some results. If so, it is taken over."""
        sources = self._modules.unchanged(results.run)
        if sources is None or not all(
            self._holds(results, method, ranges, same_rules) for method, ranges in offered.items()
        ):
            return False
        self._modules.inherit(results.run, sources)
        return True

    def _holds(
        self, results: StoredResults, method: str, offered: Ranges, same_rules: bool
    ) -> bool:
        if method in self._distrusted or self._is_outdated(results, method):
            return False
        if still_holds(self._prepared, results, method, offered, not same_rules):
            return True
        if method in self._identity.python:
            self._distrusted |= self._identity.python
            self._say(
                f"{method} no longer gives the results stored in {results.run.id}, though its code "
                "is the same. All that calls your Python is computed again."
            )
        return False

    def _is_outdated(self, results: StoredResults, method: str) -> bool:
        """Whether a later `--fresh` run got other results from the same Python."""
        then = results.run.record
        for run in self._earlier if method in self._identity.python else ():
            if not run.record.get("fresh") or run.record["started"] <= then["started"]:
                continue
            held = results.held(method)
            fresh = self._open_results(run, {method: held}, results.layout)
            if fresh is None or self._modules.unchanged(fresh.run) is None:
                continue
            if not Recording.recorded(run.record).same_rules(Recording.recorded(then)):
                continue
            shared = sample(fresh.held(method).within(held), _RANGES, _REPLICATES)
            recheck = Recheck(results)
            recheck.add(fresh.blocks(method, shared))
            if any(agreement.inexact for agreement in recheck.methods.values()):
                self._say(f"Not using {results.run.id}: {method} gave other results in {run.id}.")
                return True
        return False

    def _say_faults(self, results: StoredResults) -> None:
        for fault in results.faults.values():
            self._say(f"{fault}. It is not used.")
