"""Going on with an unfinished run, and taking what earlier runs have already computed."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import partial

from simstudy.core.errors import RunError
from simstudy.engine.identity import Identity
from simstudy.engine.modules import Modules
from simstudy.engine.prepare import Prepared
from simstudy.engine.recheck import still_holds
from simstudy.engine.recording import Recording
from simstudy.engine.work import results_in
from simstudy.store.block import Work
from simstudy.store.files import writing
from simstudy.store.fingerprints import Fingerprints
from simstudy.store.folder import StoredRun
from simstudy.store.layout import Layout
from simstudy.store.record import RecordedRun, holding
from simstudy.store.stock import Stock
from simstudy.store.writer import PartWriter


class Reuse:
    """Nothing is taken unless its fingerprint, modules and a recomputed sample all agree."""

    def __init__(
        self, prepared: Prepared, identity: Identity, modules: Modules, say: Callable[[str], None]
    ) -> None:
        self.recording = Recording.of(prepared)
        self._prepared = prepared
        self._identity = identity
        self._modules = modules
        self._say = say
        self._distrusted: set[str] = set()

    def resume(
        self, earlier: Sequence[RecordedRun], shard: str | None, wanted: Work, locks: ExitStack
    ) -> tuple[StoredRun, Work] | None:
        """An unfinished run of this very study, now held in `locks`, and what it lacks."""
        for found in earlier:
            if not self._is_unfinished(found, shard):
                continue
            with ExitStack() as own:
                try:
                    held = own.enter_context(holding(found.folder))
                    run = StoredRun(found.folder)  # it may have finished in the meantime
                    stock = Stock(run) if held and self._is_unfinished(run, shard) else None
                except RunError as error:
                    self._say(f"Not resumed: {error}")
                    continue
                if stock is not None and (left := self._go_on(stock, wanted)) is not None:
                    locks.push(own.pop_all())
                    return run, left
        return None

    def take(
        self, earlier: Iterable[RecordedRun], left: Work, writer: PartWriter
    ) -> tuple[Work, dict[str, int]]:
        """Copy what there is of the work. Give the rest, and the results taken from each run."""
        taken = {}
        for found in earlier:
            if not results_in(left):
                break
            if (stock := self._stock(found, left, writer.layout)) is None:
                continue
            then = Recording.recorded(found.record)
            same = self.recording.same_rules(then)
            self._vet(stock, left, same)
            adapt = None if same else partial(self.recording.adapt, then, writer.layout)
            before, left = left, stock.copy(left, writer, adapt)
            self._say_faults(stock)
            if count := results_in(before) - results_in(left):
                taken[found.id] = count
                methods = ", ".join(m for m in left if left[m].rows < before[m].rows)
                self._say(f"Reused {count:,} results of {methods} from {found.id}.")
        return left, taken

    def _is_unfinished(self, run: RecordedRun, shard: str | None) -> bool:
        record = run.record
        same = record.get("fingerprints", {}).get("study") == self._identity.study
        return bool(same and record["status"] == "partial" and record.get("shard") == shard)

    def _go_on(self, stock: Stock, wanted: Work) -> Work | None:
        stock.read_through()
        held = {method: stock.held(method) for method in wanted}
        sources = self._modules.unchanged(stock.run) if "python" in stock.run.record else {}
        if sources is None or not all(
            self._holds(stock, method, held, True) for method in self._identity.python
        ):
            return None
        self._modules.inherit(stock.run, sources)
        self._say_faults(stock)
        with writing(stock.run.folder):
            for path in stock.faults:
                path.unlink()
        done, total = results_in(held), results_in(wanted)
        self._say(f"Resuming {stock.run.id}, which has {done:,} of {total:,} results.")
        return {method: ranges.without(held[method]) for method, ranges in wanted.items()}

    def _stock(self, found: RecordedRun, left: Work, layout: Layout) -> Stock | None:
        identity, recipes = self._identity, found.record.get("fingerprints", {}).get("methods", {})
        methods = [
            method
            for method, own in identity.recipes.items()
            if left[method].rows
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
            return Stock(StoredRun(found.folder), layout, origins) if origins else None
        except RunError as error:
            self._say(f"Not reused: {error}")
            return None

    def _vet(self, stock: Stock, left: Work, same_rules: bool) -> None:
        """Withdraw the methods whose stored results cannot be trusted."""
        python = self._identity.python.intersection(stock.origins)
        doubted = python if same_rules else set(stock.origins)
        offered = {method: stock.held(method).within(left[method]) for method in doubted}
        if not any(offered[method].rows for method in python):
            sources = None
        elif (sources := self._modules.unchanged(stock.run)) is not None:
            if all(self._holds(stock, method, offered, same_rules) for method in sorted(python)):
                self._modules.inherit(stock.run, sources)
            else:
                sources = None
        for method in doubted:
            if method in python and sources is not None:
                continue
            if method in python or not self._holds(stock, method, offered, same_rules):
                del stock.origins[method]

    def _holds(self, stock: Stock, method: str, offered: Work, same_rules: bool) -> bool:
        if method in self._distrusted:
            return False
        if still_holds(self._prepared, stock, method, offered[method], not same_rules):
            return True
        if method in self._identity.python:
            self._distrusted |= self._identity.python
            self._say(
                f"{method} no longer gives the results stored in {stock.run.id}, though its code "
                "is the same. All that calls your Python is computed again."
            )
        return False

    def _say_faults(self, stock: Stock) -> None:
        for fault in stock.faults.values():
            self._say(f"{fault}. It is not used.")
