"""The files from which a study runs anywhere: its YAML, the user's Python, data and reference."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from simstudy.core.errors import RunError
from simstudy.providers.python.reachable import imported_names
from simstudy.store.files import write_file
from simstudy.store.folder import StoredRun
from simstudy.store.names import REPLICATES_FOLDER, STUDY_FILE
from simstudy.study.model import Study
from simstudy.study.yaml_text import dump_study
from simstudy.tables.load import RDATASETS, load_frame


def snapshot(study: Study, sources: Mapping[Path, bytes]) -> dict[str, bytes]:
    """Each file by its path in a folder, where `study.yaml` then runs as it is.

    `sources` are the user's modules that have been imported, as `UserCode.sources` gives them.
    """
    files = {place: sources[path] for path, place in module_places(study, sources).items()}
    files |= {_dataset_place(study, name): _dataset(at) for name, at in study.datasets.items()}
    if study.reference is not None:
        files[_reference_place(study.reference.file)] = _read(study.reference.file)
    return files | {STUDY_FILE: dump_study(portable_config(study)).encode()}


def stored_snapshot(run: StoredRun) -> dict[str, bytes]:
    paths = [*run.folder.glob("datasets/*"), *run.folder.glob("reference/*")]
    places = [path.relative_to(run.folder).as_posix() for path in paths if path.is_file()]
    places += [STUDY_FILE, *run.record.get("python", {}).get("modules", ())]
    for place in places:
        if Path(place).is_absolute() or ".." in Path(place).parts:
            raise RunError(f"{run.folder} is damaged: {place} lies outside it")
    return {place: _read(run.folder / place) for place in places}


def write_snapshot(folder: Path, files: Mapping[str, bytes]) -> None:
    for place, content in files.items():
        write_file(folder / place, content)


def portable_config(study: Study) -> dict[str, Any]:
    """The study's config, with the paths that its files have in a snapshot."""
    config = dict(study.config)
    if study.python:
        places = file_places(study)
        config["python"] = places[0] if isinstance(config["python"], str) else places
    if study.datasets:
        config["datasets"] = {name: _dataset_place(study, name) for name in study.datasets}
    if study.reference is not None:
        config["reference"] = config["reference"] | {"file": _reference_place(study.reference.file)}
    return config


def python_root(study: Study) -> Path:
    """The nearest folder that holds all the files under `python`."""
    return Path(os.path.commonpath([path.resolve().parent for path in study.python]))


def file_places(study: Study) -> list[str]:
    """Where the files under `python` go."""
    files = [path.resolve() for path in study.python]
    places = module_places(study, dict.fromkeys(files, b""))
    return [places[file] for file in files]


def module_places(study: Study, sources: Mapping[Path, bytes]) -> dict[Path, str]:
    """A module keeps its place below the root. One from elsewhere joins the first file."""
    if not sources:
        return {}
    root = python_root(study)
    plain = {path: Path(os.path.normpath(path)) for path in sources}  # `sys.path` may hold ".."
    places = {
        module: module.relative_to(root) for module in plain.values() if root in module.parents
    }
    if outside := sorted(set(plain.values()) - places.keys()):
        beside = study.python[0].resolve().parent.relative_to(root)
        names = imported_names(sources.values())
        for module in outside:
            place = beside / _as_imported(module, names)
            while place in places.values():
                place = "elsewhere" / place
            places[module] = place
    clashes = any((root / REPLICATES_FOLDER).glob("**/*.py"))
    return {path: Path("python" * clashes, places[plain[path]]).as_posix() for path in sources}


def _as_imported(module: Path, names: Collection[str]) -> Path:
    """A module's path within its packages, of which those without `__init__.py` show in imports."""
    paths = [module.relative_to(folder) for folder in module.parents]
    shortest = next(n for n, up in enumerate(module.parents) if not (up / "__init__.py").exists())
    for path in reversed(paths[shortest:]):
        if ".".join(path.with_suffix("").parts).removesuffix(".__init__") in names:
            return path
    return paths[shortest]


def _dataset_place(study: Study, name: str) -> str:
    source = study.datasets[name]
    return f"datasets/{name}{'.parquet' if source.startswith(RDATASETS) else Path(source).suffix}"


def _reference_place(file: Path) -> str:
    return f"reference/{file.name}"


def _dataset(source: str) -> bytes:
    return load_frame(source).to_parquet() if source.startswith(RDATASETS) else _read(Path(source))


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise RunError(f"cannot copy {path}: {error.strerror}") from error
