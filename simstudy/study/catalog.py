"""Where studies and configuration groups are found."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simstudy.core.bundled import BUNDLED_GROUPS, BUNDLED_STUDIES
from simstudy.core.errors import InputError, unknown
from simstudy.core.paths import given_path
from simstudy.study.yaml_text import parse_yaml, read_text

_SUFFIXES = (".yaml", ".yml")
_SCRIPTS = (".py", ".ipynb")
_NOT_STUDY_GROUPS = ("backend",)


@dataclass(frozen=True)
class ListedStudy:
    name: str
    description: str
    path: Path
    bundled: bool


def find_study(name: str | Path) -> Path:
    """The file of a study given by its path, or by its name in `./studies` or among the bundled."""
    if Path(str(name)).suffix.lower() in _SCRIPTS:
        raise InputError(
            f"{name} is a script, and a study is a YAML file. `simstudy new NAME` writes one, "
            "whose key `python` names a file of your own functions"
        )
    if path := find_yaml(str(given_path("study", name)), [Path.cwd(), *_study_folders()]):
        return path
    if Path(name).name != str(name):
        raise InputError(f"there is no study file {name}")
    raise InputError(unknown("study", str(name), study_names()))


def study_names() -> list[str]:
    return list(yaml_files([Path.cwd(), *_study_folders()]))


def list_studies() -> list[ListedStudy]:
    """The studies in `./studies`, then the bundled ones that they do not hide."""
    return [
        ListedStudy(name, _description(path), path, path.parent == BUNDLED_STUDIES)
        for name, path in yaml_files(_study_folders()).items()
    ]


def find_yaml(name: str, folders: Iterable[Path]) -> Path | None:
    """The first file of this name, whose suffix may be left out."""
    names = [name + suffix for suffix in _SUFFIXES]
    if Path(name).suffix:
        names.append(name)
    try:
        paths = (folder / candidate for folder in folders for candidate in names)
        return next((path.resolve() for path in paths if path.is_file()), None)
    except OSError as error:
        raise InputError(f"cannot look for {name[:80]}: {error.strerror}") from error


def yaml_files(folders: Iterable[Path]) -> dict[str, Path]:
    """The YAML files in some folders by name. An earlier folder hides a later one."""
    files: dict[str, Path] = {}
    for folder in folders:
        for path in sorted(path for suffix in _SUFFIXES for path in folder.glob(f"[!.]*{suffix}")):
            files.setdefault(path.stem, path)
    return files


def group_folders(study_folder: Path) -> list[Path]:
    return [study_folder / "conf", Path.cwd() / "conf", BUNDLED_GROUPS]


def group_names(study_folder: Path) -> list[str]:
    """The groups that a study in this folder can choose from."""
    names = {
        path.parent.relative_to(folder).as_posix()
        for folder in group_folders(study_folder)
        for suffix in _SUFFIXES
        for path in folder.glob(f"*/**/*{suffix}")
    }
    return sorted(name for name in names if name.split("/")[0] not in _NOT_STUDY_GROUPS)


def group_options(study_folder: Path, group: str) -> list[str]:
    return list(yaml_files(folder / group for folder in group_folders(study_folder)))


def folder_of(study: str | Path | Mapping[str, Any]) -> Path:
    """The folder that a study's paths and groups are relative to."""
    return Path.cwd() if isinstance(study, Mapping) else find_study(study).parent


def _study_folders() -> list[Path]:
    return [Path.cwd() / "studies", BUNDLED_STUDIES]


def _description(path: Path) -> str:
    try:
        return str(parse_yaml(read_text(path), path.name).get("description") or "").strip()
    except InputError as error:
        return f"Cannot be read: {str(error).splitlines()[0]}"
