"""The user's code and all that it has read, kept up to date in a run's folder."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simstudy.engine.prepare import Prepared
from simstudy.engine.provenance import packages
from simstudy.providers.child.digests import digest, stamp
from simstudy.providers.child.inputs import EVERY_FUNCTION, changed
from simstudy.providers.child.messages import AT_A_PATH, Read
from simstudy.store.files import read_for_copy, write_file, writing
from simstudy.store.folder import StoredRun
from simstudy.store.record import RecordedRun
from simstudy.store.snapshot import places_for

if TYPE_CHECKING:
    from simstudy.providers.child.provider import Provider

ADVICE = "List the files that this needs under `depends`, or write `depends: []` if there are none"

LanguageRecord = Mapping[str, Any]  # a language's, in a run's record


class CodeRecord:
    """What one function has read counts for its whole language, since a cache can pass it on."""

    def __init__(self, prepared: Prepared) -> None:
        self._code = code = prepared.code
        self._listed = code.listed
        self._root = code.listed.root
        self._study = prepared.design.study
        self._places = places_for(self._study)
        self._depends = {path: stamp(path) for path in code.listed.depended_files()}
        self._written: set[str] = set()

    def what_changed(self, run: RecordedRun, language: str) -> str | None:
        """Something that an earlier run's code read, and that is no longer as it was."""
        provider, entry = self._code.providers[language], run.record.get(language, {})
        for label, reads, then in self._earlier_reads(provider, entry):
            here, *at_first = (provider.inputs.look(read).digest for read in reads)
            if here != then or any(found not in (then, None) for found in at_first):
                return label
        return None

    def matches(self, run: RecordedRun) -> bool:
        """Whether a run holds this very code, measures included, and all that it would read."""
        places = places_for(self._study)  # a trial, which must reserve no place
        files: dict[Path, bytes | None] = dict.fromkeys(self._depends)
        copied = set(run.record.get("copied", ()))
        for language, provider in self._code.providers.items():
            entry = run.record.get(language, {})
            doubtful = entry.get("untracked") or entry.get("unlucky") or self._untracked(provider)
            if doubtful or self.what_changed(run, language):
                return False
            places.of_sources(provider.inputs.sources)
            reads = [own[0] for _, own, _ in self._earlier_reads(provider, entry)]
            paths = [Path(read.name) for read in reads if read.kind in AT_A_PATH]
            files |= {p: None for p in paths if p.is_file() and places.of(p) in copied}
            files |= provider.inputs.sources
        return all((run.folder / place).is_file() for place in copied) and all(
            read_for_copy(run.folder / places.of(path))
            == (read_for_copy(path) if own is None else own)
            for path, own in files.items()
        )

    def changed_environment(self, run: RecordedRun) -> Iterator[str]:
        """What a run's code read outside its folder, and that is no longer as it was."""
        for language, provider in self._code.providers.items():
            for label, reads, then in self._earlier_reads(provider, run.record.get(language, {})):
                outside = reads[0].kind in ("package", "library", "environment")
                if outside and provider.inputs.look(reads[-1]).digest != then:
                    yield label

    def inherit(self, run: RecordedRun, language: str) -> None:
        """Take over what the results of an earlier run depend on."""
        provider, entry = self._code.providers[language], run.record.get(language, {})
        for label, reads, then in self._earlier_reads(provider, entry):
            if not provider.inputs.adopt(reads[0], then):
                raise changed(label)

    def resume(self, run: RecordedRun) -> None:
        for language, provider in self._code.providers.items():
            self.inherit(run, language)
            provider.inputs.unlucky.update(run.record.get(language, {}).get("unlucky", ()))

    def save(self, run: StoredRun) -> None:
        """Copy what is new into the run. Results may be saved only after this."""
        if not self._code and not self._listed.depends:
            return
        self._check_depends()
        for folder in filter(Path.is_dir, self._listed.depends or ()):  # it may be empty
            with writing(run.folder):
                (run.folder / self._places.of(folder)).mkdir(parents=True, exist_ok=True)
        files, record, versions = dict[Path, bytes | None](), {}, self._code.versions()
        for language, provider in self._code.providers.items():
            sources, copies = provider.inputs.sources.copy(), provider.inputs.copies()
            record[language] = self._entry(provider, sources) | {"packages": versions[language]}
            files |= copies | sources
        files |= dict.fromkeys(self._depends)
        for path, content in files.items():
            if (place := self._places.of(path)) not in self._written:
                write_file(run.folder / place, read_for_copy(path) if content is None else content)
                self._written.add(place)
        entries: dict[str, Any] = record | {
            "copied": sorted(self._written),
            "works_in_folder": self._places.suit_as_working_folder(files),
            "packages": dict(labelled_versions(versions)) | packages(),
        }
        if any(run.record.get(key) != value for key, value in entries.items()):
            run.update(**entries)

    def untracked(self) -> dict[str, LanguageRecord]:
        """What cannot be followed in the code so far, in the form of a record."""
        return {
            key: {"untracked": self._untracked(own)} for key, own in self._code.providers.items()
        }

    def _untracked(self, provider: "Provider") -> dict[str, str]:
        return provider.inputs.untracked.copy() if self._listed.depends is None else {}

    def _entry(self, provider: "Provider", sources: Mapping[Path, bytes]) -> dict[str, Any]:
        places = self._places.of_sources(sources)
        inputs = {
            self._label(read): {"kind": read.kind, "name": read.name, "digest": found.digest}
            | ({} if read.copy else {"copy": False})
            for read, found in sorted(provider.inputs.found.copy().items())
        }
        return {
            "files": list(map(self._places.of, self._listed.files.get(provider.language.key, ()))),
            "modules": {place: {"digest": digest(sources[path])} for path, place in places.items()},
            "root": str(self._root),
            "inputs": inputs,
            "untracked": self._untracked(provider),
            "unlucky": sorted(provider.inputs.unlucky.copy()),
        }

    def _label(self, read: Read) -> str:
        """A read's name in the record, the same wherever the study and its packages lie."""
        path = Path(read.name)
        if read.kind == "package":
            return f"package {path.name}"
        if read.kind in AT_A_PATH and path.is_relative_to(self._root):
            return f"{read.kind} {path.relative_to(self._root).as_posix()}"
        if read.kind in AT_A_PATH and not path.is_absolute():
            return f"{read.kind} ./{path.as_posix()}"
        return f"{'environment variable' if read.kind == 'environment' else read.kind} {read.name}"

    def _earlier_reads(
        self, provider: "Provider", entry: LanguageRecord
    ) -> Iterator[tuple[str, list[Read], str | None]]:
        """Each as it would be made now. If the folder has moved, the first path comes second,
        for the code may have it written out.
        """
        for label, then in entry.get("inputs", {}).items():
            read = provider.located(Read(then["kind"], then["name"], copy=then.get("copy", True)))
            reads, path = [read], Path(read.name)
            if read.kind in AT_A_PATH and path.is_relative_to(entry["root"]):
                moved = self._root / path.relative_to(entry["root"])
                reads.insert(0, replace(read, name=str(moved)))
            yield label, list(dict.fromkeys(reads)), then["digest"]

    def _check_depends(self) -> None:
        for path, then in self._depends.items():
            if stamp(path) != then:
                raise changed(path)


def untracked_in(record: LanguageRecord, functions: Iterable[tuple[str, str]]) -> str | None:
    """Something that one of some functions, each with its language, did and cannot be followed."""
    for language, name in functions:
        found = record.get(language, {}).get("untracked", {})
        if EVERY_FUNCTION in found:
            return f"the code under {language} {found[EVERY_FUNCTION]}"
        if name in found:
            return f"{name.lstrip('_')} {found[name]}"
    return None


def labelled_versions(versions: Mapping[str, Mapping[str, str]]) -> Iterator[tuple[str, str]]:
    """Each package's name and version. Outside Python the name has a prefix, as in `r:lme4`."""
    for language, own in versions.items():
        yield from ((n if language == "python" else f"{language}:{n}", v) for n, v in own.items())
