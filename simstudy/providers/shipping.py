"""Bringing the user's code to a worker, and what it read there back to the run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from simstudy.core.errors import RunError
from simstudy.providers.child.messages import AT_A_PATH, Read
from simstudy.providers.places import Places
from simstudy.providers.python.reachable import reachable_modules
from simstudy.providers.study_code import StudyCode
from simstudy.providers.user_code import UserCode


@dataclass(frozen=True)
class WorkerReads:
    """What one language's code has read in a worker, with the hashes that it found there."""

    sources: dict[Path, bytes]
    digests: dict[Read, str | None]
    untracked: dict[str, str]
    unlucky: set[str]


@dataclass(frozen=True)
class PackedCode:
    """The code as it runs here. For a worker with another disk it has `files`, by their places."""

    listed: StudyCode
    sources: Mapping[str, Mapping[Path, bytes]]
    places: Mapping[Path, str]
    files: Mapping[str, bytes]
    works_in_folder: bool = False

    @classmethod
    def of(cls, code: UserCode, shared_disk: bool) -> Self:
        listed = code.listed
        sources = {key: own.inputs.sources.copy() for key, own in code.providers.items()}
        if shared_disk or not code:
            return cls(listed, sources, {}, {})
        contents = {path: source for own in sources.values() for path, source in own.items()}
        contents |= reachable_modules({p: s for p, s in contents.items() if p.suffix == ".py"})
        places = Places(listed)
        places.of_sources(contents)
        contents |= {path: path.read_bytes() for path in listed.depended_files()}
        for provider in code.providers.values():
            contents = provider.inputs.copies() | contents
        at = {path: places.of(path) for path in [*contents, *(listed.depends or ())]}
        files = {at[path]: content for path, content in contents.items()}
        return cls(listed, {}, at, files, places.suit_as_working_folder(contents))

    def open(
        self,
        folder: Path | None,
        timeout: float | None,
        may_draw: bool,
        on_output: Callable[[str], None],
    ) -> UserCode:
        """The code in a worker. With a `folder`, the files must have been written there."""
        listed = self.listed if folder is None else self._moved(folder)
        code = UserCode(listed, timeout, may_draw=may_draw, on_output=on_output)
        for key, sources in self.sources.items():
            code.providers[key].inputs.add(sources, ())
        return code

    def activity(self, code: UserCode, folder: Path | None) -> dict[str, WorkerReads]:
        """What the code that `open` gave has read, under the paths that the run knows."""
        origins = {folder / at: p for p, at in self.places.items() if folder and p.is_absolute()}

        def home(path: Path) -> Path:
            if folder is None or not path.is_relative_to(folder):
                return path
            return origins.get(path) or self.listed.root / path.relative_to(folder)

        def at_home(read: Read) -> Read:
            return (
                replace(read, name=str(home(Path(read.name)))) if read.kind in AT_A_PATH else read
            )

        return {
            key: WorkerReads(
                {home(path): source for path, source in inputs.sources.copy().items()},
                {at_home(read): found.digest for read, found in inputs.found.copy().items()},
                inputs.untracked.copy(),
                inputs.unlucky.copy(),
            )
            for key, inputs in ((key, own.inputs) for key, own in code.providers.items())
        }

    def _moved(self, folder: Path) -> StudyCode:
        listed = self.listed
        files = {
            key: tuple(folder / self.places[f] for f in own) for key, own in listed.files.items()
        }
        imports = (folder,) if listed.import_folders else ()
        working = folder if self.works_in_folder else None
        return StudyCode(folder, files, listed.modules, {}, imports, working_folder=working)


def merge_worker_reads(code: UserCode, activities: Mapping[str, WorkerReads], worker: str) -> None:
    """Take what was read in a worker as if it had been read here, where it must be the same."""
    for key, activity in activities.items():
        provider = code.providers[key]
        inputs = provider.inputs
        inputs.add(activity.sources, ())
        for read, digest in activity.digests.items():
            if not inputs.adopt(provider.located(read), digest, may_lack=True):
                raise RunError(
                    f"{worker} has another {read.kind} {read.name} than this machine, so its "
                    "numbers could differ. Make them the same, or list a file under `depends`, "
                    "which sends it along"
                )
        inputs.untracked.update(activity.untracked)
        inputs.unlucky.update(activity.unlucky)
