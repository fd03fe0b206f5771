"""Building a study on other files. Hydra decides which files take part, where and in what order.

Hydra gets a repository of our own in place of its global one. So every file goes through the
strict reader, and neither other threads nor the user's own Hydra app are disturbed.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hydra._internal.config_repository import ConfigRepository
from hydra._internal.defaults_list import create_defaults_list
from hydra.core.object_type import ObjectType
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult, ConfigSource
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from simstudy.core.bundled import BUNDLED_STUDIES
from simstudy.core.errors import InputError, unknown
from simstudy.core.limits import MAX_COMPOSED_FILES
from simstudy.study.catalog import find_yaml, group_folders, group_names, yaml_files
from simstudy.study.override_syntax import Override
from simstudy.study.overrides import long_form
from simstudy.study.plain import Config, plain
from simstudy.study.yaml_text import parse_yaml, read_text
from simstudy.tables.load import RDATASETS

_STUDY = "the study"
_PARSER_LOCK = threading.Lock()  # all of Hydra's parsers share their tables


@dataclass(frozen=True)
class _File:
    config: Config
    folder: Path
    header: dict[str, str | None] = field(default_factory=lambda: {"package": None})


def compose(
    config: Config, folder: Path, choices: Sequence[Override], groups: Sequence[str] = ()
) -> Config:
    """Merge a study with its `defaults` and with the groups chosen by overrides.

    `groups` are those that it may choose from, if they are not a study's.
    """
    repository = _Repository(_File(config, folder), groups)
    try:
        layers = _layers(repository, choices)
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        raise InputError(f"defaults: {str(error).strip()}") from error
    chosen = {choice.key for choice in choices}
    # `settings=quick` must not lose silently to a `replicates` in the file.
    layers += [layer for layer in layers if layer.override_key in chosen and not layer.package]
    composed: Config = {}
    for layer in layers:
        file = repository.files[layer.config_path]
        content = {key: value for key, value in file.config.items() if key != "defaults"}
        for key in reversed(layer.package.split(".") if layer.package else []):
            content = {key: content}
        if not layer.primary:
            content.pop("name", None)
        if file.folder != folder:
            content = _with_absolute_paths(plain(content), file.folder)
        composed = _merge(composed, content, ())
    return composed


def _layers(repository: "_Repository", choices: Sequence[Override]) -> list[Any]:
    listed = create_defaults_list(repository, _STUDY, [], False, skip_missing=True)
    if not choices:
        return create_defaults_list(repository, _STUDY, [], False, False).defaults
    known = listed.overrides.known_choices
    texts = [_for_hydra(choice, choice.key in known) for choice in choices]
    with _PARSER_LOCK:
        overrides = OverridesParser.create().parse_overrides(texts)
    return create_defaults_list(repository, _STUDY, overrides, False, False).defaults


def _for_hydra(choice: Override, listed: bool) -> str:
    if choice.prefix == "~":
        return f"~{choice.key}"
    if "$" in choice.text:
        raise InputError(f"{choice.key}: an option is a plain name, not {choice.text}")
    return f"{'' if listed else '+'}{choice.key}={choice.text}"


class _Repository(ConfigRepository):
    """Shows Hydra the defaults list and the package header of each file, and no more."""

    def __init__(self, study: _File, groups: Sequence[str]) -> None:
        self.sources = []
        self.files = {_STUDY: study}
        self._groups = groups or group_names(study.folder)
        self._folders = [study.folder, *group_folders(study.folder), BUNDLED_STUDIES]
        self._loads = 0

    def config_exists(self, config_path: str) -> bool:
        return config_path in self.files or find_yaml(config_path, self._folders) is not None

    def group_exists(self, config_path: str) -> bool:
        return config_path in self._groups

    def get_group_options(
        self, group_name: str, results_filter: ObjectType | None = ObjectType.CONFIG
    ) -> list[str]:
        return list(yaml_files(folder / group_name for folder in self._folders))

    def load_config(self, config_path: str) -> ConfigResult:
        self._loads += 1
        if self._loads > 6 * MAX_COMPOSED_FILES:  # three passes, each loading a file twice
            raise InputError(
                f"defaults: {config_path} builds on itself, or the files are past the limit "
                f"of {MAX_COMPOSED_FILES}"
            )
        if config_path not in self.files:
            self.files[config_path] = self._read(config_path)
        file = self.files[config_path]
        entries = OmegaConf.create(_defaults(file.config))
        defaults = self._create_defaults_list(config_path, entries)
        return ConfigResult("simstudy", config_path, OmegaConf.create(), file.header, defaults)

    def _read(self, config_path: str) -> _File:
        group, _, name = config_path.rpartition("/")
        path = find_yaml(config_path, self._folders)
        if path is not None and (group != "backend" or self.group_exists(group)):
            text = read_text(path)
            return _File(parse_yaml(text, path), path.parent, ConfigSource._get_header_dict(text))
        if group and not self.group_exists(group):
            raise InputError(f"defaults: {unknown('group', group, self._groups)}")
        what = f"option of {group}" if group else "study"
        raise InputError(f"defaults: {unknown(what, name, self.get_group_options(group))}")


def _defaults(config: Config) -> list[Any]:
    entries = plain(config.get("defaults") or [])
    entries = entries if isinstance(entries, list) else [entries]
    if "${" in str(entries):
        raise InputError("defaults: ${...} is not allowed here")
    return entries


def _merge(base: Any, own: Any, path: tuple[str, ...]) -> Any:
    """Mappings merge, `None` removes, and anything else replaces."""
    if not isinstance(own, dict):
        return own
    if (
        path[:-1] == ("methods",)
        and base is not None
        and own.keys() & {"value", "truth", "where", "on_failure"}
    ):
        base = long_form(base)
    if not isinstance(base, dict):
        return own
    merged = dict(base)
    for key, value in own.items():
        if value is None and key in merged:
            del merged[key]
        else:
            merged[key] = _merge(merged.get(key), value, (*path, key))
    return merged


def _with_absolute_paths(config: Config, folder: Path) -> Config:
    """Keep a file's paths relative to that file, once it is merged into one elsewhere."""

    def absolute(value: Any) -> Any:
        if isinstance(value, list):
            return [absolute(item) for item in value]
        if isinstance(value, dict):
            return {name: absolute(item) for name, item in value.items()}
        is_path = isinstance(value, str) and not value.startswith((RDATASETS, "~"))
        return str(folder / value) if is_path else value

    config |= {key: absolute(config[key]) for key in ("python", "datasets") if key in config}
    if isinstance(config.get("cases"), str):
        config["cases"] = absolute(config["cases"])
    if isinstance(reference := config.get("reference"), dict) and "file" in reference:
        reference["file"] = absolute(reference["file"])
    return config
