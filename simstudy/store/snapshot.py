"""The files from which a study runs anywhere: its YAML, the user's code, data and reference."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from simstudy.core.errors import RunError
from simstudy.core.run_files import STUDY_FILE
from simstudy.providers.places import Places
from simstudy.store.files import read_for_copy, write_file
from simstudy.store.folder import StoredRun
from simstudy.study.model import Study
from simstudy.study.yaml_text import dump_study
from simstudy.tables.load import RDATASETS, load_frame


def snapshot(study: Study) -> dict[str, bytes]:
    """Each file by its path in a folder, where `study.yaml` runs once the user's code is added."""
    files = {_dataset_place(study, name): _dataset(at) for name, at in study.datasets.items()}
    if study.reference is not None:
        files[_reference_place(study.reference.file)] = read_for_copy(study.reference.file)
    return files | {STUDY_FILE: dump_study(portable_config(study)).encode()}


def stored_snapshot(run: StoredRun) -> dict[str, bytes]:
    paths = [*run.folder.glob("datasets/*"), *run.folder.glob("reference/*")]
    places = [path.relative_to(run.folder).as_posix() for path in paths if path.is_file()]
    places += [STUDY_FILE, *run.record.get("copied", ()), *run.code_files()]
    for place in places:
        if Path(place).is_absolute() or ".." in Path(place).parts:
            raise RunError(f"{run.folder} is damaged: {place} lies outside it")
    return {place: read_for_copy(run.folder / place) for place in places}


def write_snapshot(folder: Path, files: Mapping[str, bytes]) -> None:
    for place, content in files.items():
        write_file(folder / place, content)


def portable_config(study: Study) -> dict[str, Any]:
    """The study's config, with the paths that its files have in a snapshot."""
    config = dict(study.config)
    code, places = study.code, places_for(study)
    listed = {key: list(map(places.of, files)) for key, files in code.files.items()}
    listed["python"] = [*listed.get("python", ()), *code.modules]
    listed["depends"] = list(map(places.of, code.depends or ()))
    for key, own in listed.items():
        if own:
            config[key] = own[0] if isinstance(config.get(key), str) and len(own) == 1 else own
    if study.datasets:
        config["datasets"] = {name: _dataset_place(study, name) for name in study.datasets}
    if study.reference is not None:
        config["reference"] = config["reference"] | {"file": _reference_place(study.reference.file)}
    return config


def places_for(study: Study) -> Places:
    """Where the user's code and its inputs go, beside the study's other files."""
    taken = [_dataset_place(study, name) for name in study.datasets]
    taken += [] if study.reference is None else [_reference_place(study.reference.file)]
    return Places(study.code, taken)


def _dataset_place(study: Study, name: str) -> str:
    source = study.datasets[name]
    return f"datasets/{name}{'.parquet' if source.startswith(RDATASETS) else Path(source).suffix}"


def _reference_place(file: Path) -> str:
    return f"reference/{file.name}"


def _dataset(source: str) -> bytes:
    return (
        load_frame(source).to_parquet()
        if source.startswith(RDATASETS)
        else read_for_copy(Path(source))
    )
