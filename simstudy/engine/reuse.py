"""Going on with an unfinished run, and taking what earlier runs have already computed."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cache, partial

from simstudy.core.errors import RunError
from simstudy.engine.code_record import ADVICE, CodeRecord, untracked_in
from simstudy.engine.identity import Identity
from simstudy.engine.prepare import Prepared
from simstudy.engine.provenance import packages
from simstudy.engine.recheck import has_all_fields
from simstudy.engine.recording import Recording
from simstudy.engine.retry import failed_by_chance, remove_rows
from simstudy.engine.work import results_in
from simstudy.store.block import Work
from simstudy.store.files import writing
from simstudy.store.fingerprints import Fingerprints
from simstudy.store.folder import StoredRun
from simstudy.store.layout import Layout
from simstudy.store.lock import holding
from simstudy.store.record import RecordedRun
from simstudy.store.reusable import StoredResults
from simstudy.store.writer import PartWriter


class Reuse:
    """Takes a result only if its fingerprint, and all that its code read, are as they were."""

    def __init__(
        self,
        prepared: Prepared,
        identity: Identity,
        code: CodeRecord,
        earlier: Sequence[RecordedRun],
        say: Callable[[str], None],
    ) -> None:
        self.recording = Recording.of(prepared)
        self._prepared = prepared
        self._identity = identity
        self._code = code
        self._earlier = earlier
        self._say = say
        self._unsaid: dict[str, Counter[str]] = {}
        self._explained: set[str] = set()

    def unfinished(self, shard: str | None) -> list[RecordedRun]:
        return [run for run in self._earlier if self._is_unfinished(run, shard)]

    def finished(self, sweep_place: object, shard: str | None, wanted: Work) -> StoredRun | None:
        """The run that this place in a sweep has already made, if it is whole and still holds."""
        for found in self._earlier:
            same = self._is_same(found, shard) and found.record.get("sweep") == sweep_place
            if same and "finished" in found.record:
                with suppress(RunError):
                    if self._still_holds(run := StoredRun(found.folder), wanted):
                        self._say(f"Keeping {found.id}, which this sweep has already made.")
                        return run
        return None

    def unchanged(
        self, overrides: Sequence[str], files: Mapping[str, bytes], wanted: Work
    ) -> StoredRun | None:
        """A complete run that has all that a new one would, down to the comments in its code."""
        if self.unfinished(None):
            return None
        for found in self._earlier:
            if self._is_same(found, None) and found.record["overrides"] == list(overrides):
                with suppress(RunError, OSError):
                    run = StoredRun(found.folder)
                    same = all((run.folder / at).read_bytes() == own for at, own in files.items())
                    if same and self._code.matches(run) and self._still_holds(run, wanted):
                        _ = run.summarize(), run.reader, run.tags  # each refuses a damaged file
                        return run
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

    def explain_untracked(self) -> None:
        """Name the methods whose inputs cannot be known, each once."""
        methods: dict[str, list[str]] = {}
        for method, functions in self._identity.user_functions.items():
            if reason := untracked_in(self._code.untracked(), sorted(functions)):
                methods.setdefault(reason, []).append(method)
        for reason, own in methods.items():
            self._explained.update(own)
            self._say(
                f"{', '.join(own)} will always be computed again, and the run can be neither "
                f"resumed nor merged: {reason}. {ADVICE}."
            )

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
            again = self._vet(results, left, then)
            adapt = None if same else partial(self.recording.adapt, then, writer.layout)
            offered = left | {m: left[m].without(ranges) for m, ranges in again.items()}
            lacking = results.copy(offered, writer, adapt)
            before, left = left, {m: left[m].without(offered[m].without(lacking[m])) for m in left}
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

    def _still_holds(self, run: StoredRun, wanted: Work) -> bool:
        results = StoredResults(run)
        return not (
            results.faults or self._doubts(run, wanted) or results_in(self._unlucky(results))
        )

    def _is_same(self, run: RecordedRun, shard: str | None) -> bool:
        same = run.record.get("fingerprints", {}).get("study") == self._identity.study
        return bool(same and run.record.get("shard") == shard)

    def _is_unfinished(self, run: RecordedRun, shard: str | None) -> bool:
        return self._is_same(run, shard) and run.record["status"] == "partial"

    def _go_on(self, results: StoredResults, wanted: Work) -> Work | None:
        results.check_parts()
        run = results.run
        if doubts := self._doubts(run, wanted):
            self._say_doubts(run, doubts)
            return None
        if results.faults:
            self._say_faults(results)
            with writing(results.run.folder):
                for path in results.faults:
                    path.unlink()
            return self._go_on(StoredResults(run), wanted)  # a joined part may have hidden others
        self._code.resume(run)
        # Only once, or a run whose hangs outlast its time limit would never end.
        if not run.record.get("retried") and results_in(again := self._unlucky(results)):
            remove_rows(results, again)
            run.update(retried=True)
            self._say_retried(results_in(again))
            results = StoredResults(run)
        held = {method: results.held(method) for method in wanted}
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

    def _vet(self, results: StoredResults, left: Work, then: Recording) -> Work:
        """Withdraw the methods that cannot be trusted. Give the rows of others to try again."""
        doubts = self._doubts(results.run, results.origins)
        self._say_doubts(results.run, doubts)
        for method in doubts:
            del results.origins[method]
        if self._prepared.design.costly and self.recording.keeps_more(then):
            # The pilot saw the fields of costly calls in one scenario, and others may have more.
            for method in list(results.origins):
                offered = results.held(method).within(left[method])
                if not has_all_fields(self._prepared, results, method, offered):
                    del results.origins[method]
        functions = (self._identity.user_functions.get(method, ()) for method in results.origins)
        for language in {language for own in functions for language, _ in own}:
            self._code.inherit(results.run, language)
        again = {m: ranges.within(left[m]) for m, ranges in self._unlucky(results).items()}
        if count := results_in(again):
            self._say_retried(count)
        return again

    def _doubts(self, run: RecordedRun, methods: Iterable[str]) -> dict[str, str]:
        """For each method whose code cannot be known to give what it gave in a run, why not."""
        changed, doubts = cache(partial(self._code.what_changed, run)), {}
        for method in methods:
            functions = sorted(self._identity.user_functions.get(method, ()))
            edits = filter(None, (changed(language) for language, _ in functions))
            if edit := next(edits, None):
                doubts[method] = f"the {edit} has changed"
            elif reason := (
                untracked_in(run.record, functions)
                or untracked_in(self._code.untracked(), functions)
            ):
                doubts[method] = reason
        return doubts

    def _unlucky(self, results: StoredResults) -> Work:
        """The rows in which a call may have timed out, crashed or run out of memory."""
        rows, record = {}, results.run.record
        for method in results.origins:
            functions = self._identity.user_functions.get(method, ())
            if any(name in record.get(key, {}).get("unlucky", ()) for key, name in functions):
                hidden = method in self._identity.hiding_failures
                rows[method] = results.held(method) if hidden else failed_by_chance(results, method)
        return rows

    def _say_doubts(self, run: RecordedRun, doubts: Mapping[str, str]) -> None:
        """For each method, the latest run's reason is enough."""
        news = {m: doubt for m, doubt in doubts.items() if m not in self._explained}
        self._explained.update(news)
        for doubt in dict.fromkeys(news.values()):
            methods = ", ".join(method for method in news if news[method] == doubt)
            self._say(f"Not taking {methods} from {run.id}: {doubt}.")

    def _say_retried(self, count: int) -> None:
        self._say(f"Trying {count:,} results again, as calls timed out, crashed or lacked memory.")

    def _say_faults(self, results: StoredResults) -> None:
        for fault in results.faults.values():
            self._say(f"{fault}. It is not used.")
