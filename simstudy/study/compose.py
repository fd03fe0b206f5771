"""Building a study on other files. Hydra decides which files take part, where and in what order.

Hydra gets a repository of our own, which takes two of its internals. Its public `compose` would
replace the global state of the user's own Hydra app, read `010` as 8, and be slower to start.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra._internal.config_repository import ConfigRepository
from hydra._internal.defaults_list import create_defaults_list
from hydra.core.object_type import ObjectType
from hydra.errors import HydraException, MissingConfigException
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from simstudy.core.bundled import BUNDLED_GROUPS, BUNDLED_STUDIES
from simstudy.core.errors import InputError, unknown
from simstudy.core.limits import MAX_COMPOSED_FILES
from simstudy.study.catalog import find_yaml, group_folders, group_names, yaml_files
from simstudy.study.code import is_module
from simstudy.study.hydra_grammar import parse_override
from simstudy.study.interpolation import MANDATORY, RESOLVER
from simstudy.study.override_syntax import Override
from simstudy.study.overrides import long_form
from simstudy.study.plain import Config, plain
from simstudy.study.schema import MethodKeys
from simstudy.study.yaml_text import parse_yaml, read_text
from simstudy.tables.load import RDATASETS

_STUDY = "the study"


@dataclass(frozen=True)
class _File:
    config: Config
    folder: Path
    package: str | None = None


def compose(
    config: Config, folder: Path, choices: Sequence[Override], groups: Sequence[str] = ()
) -> Config:
    """Merge a study with its `defaults` and with the groups chosen by overrides.

    `groups` are those that it may choose from, if they are not a study's.
    """
    repository = _Repository(_File(config, folder), groups)
    try:
        layers = _layers(repository, choices)
    except MissingConfigException as error:
        reason = repository.explain_missing(str(error.missing_cfg_file))
        raise InputError(f"defaults: {reason}") from error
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
    overrides = []
    if choices:
        listed = create_defaults_list(repository, _STUDY, [], False, skip_missing=True)
        known = {*listed.overrides.known_choices, *_with_several_options(repository)}
        overrides = [parse_override(_for_hydra(choice, choice.key in known)) for choice in choices]
    return create_defaults_list(repository, _STUDY, overrides, False, False).defaults


def _with_several_options(repository: "_Repository") -> list[str]:
    """The groups of entries such as `methods: [a, b]`, which Hydra counts as no known choice."""
    entries = [entry for file in repository.files.values() for entry in _defaults(file.config)]
    pairs = [pair for entry in entries if isinstance(entry, dict) for pair in entry.items()]
    return [group.lstrip("/") for group, options in pairs if isinstance(options, list)]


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
        self._groups = list(groups or group_names(study.folder))
        self._folders = [study.folder, *group_folders(study.folder), BUNDLED_STUDIES]
        self._aliases: dict[str, Path] = {}
        self._loads = 0

    def config_exists(self, config_path: str) -> bool:
        return config_path in self.files or self._find(config_path) is not None

    def group_exists(self, config_path: str) -> bool:
        return config_path in self._groups

    def get_group_options(
        self, group_name: str, results_filter: ObjectType | None = ObjectType.CONFIG
    ) -> list[str]:
        return list(yaml_files(folder / group_name for folder in self._folders))

    def load_config(self, config_path: str) -> ConfigResult | None:
        self._loads += 1
        if self._loads > 4 * MAX_COMPOSED_FILES:  # two passes, each loading a file twice
            raise InputError(
                f"defaults: {self._aliases.get(config_path, config_path)} builds on itself, "
                f"or the files are past the limit of {MAX_COMPOSED_FILES}"
            )
        if config_path not in self.files:
            if (path := self._find(config_path)) is None:
                return None
            text = read_text(path)
            self.files[config_path] = _File(parse_yaml(text, path), path.parent, _package(text))
        file = self.files[config_path]
        entries = [self._aliased(entry, config_path) for entry in _defaults(file.config)]
        defaults = self._create_defaults_list(config_path, OmegaConf.create(entries))
        header = {"package": file.package}
        return ConfigResult("simstudy", config_path, OmegaConf.create(), header, defaults)

    def explain_missing(self, config_path: str) -> str:
        group, _, name = config_path.rpartition("/")
        if group and not self.group_exists(group):
            return unknown("group", group, self._groups)
        what = f"option of {group}" if group else "study"
        return unknown(what, name, self.get_group_options(group))

    def _find(self, config_path: str) -> Path | None:
        if config_path.startswith("backend/") and not self.group_exists("backend"):
            return None
        return self._aliases.get(config_path) or find_yaml(config_path, self._folders)

    def _aliased(self, entry: Any, holder: str) -> Any:
        """A plain name for a study in a folder above, whose `..` Hydra would take for a group."""
        is_above = isinstance(entry, str) and entry.startswith("../")
        if "/" in holder or not (is_above or (holder in self._aliases and isinstance(entry, str))):
            return entry
        if (path := find_yaml(entry, [self.files[holder].folder])) is None:
            if is_above:
                raise InputError(f"defaults: there is no study file {entry}")
            return entry
        alias = re.sub(r"\W", lambda match: f"%{ord(match[0]):x}", str(path))
        if alias not in self._aliases:
            self._aliases[alias] = path
            self._folders.insert(self._folders.index(BUNDLED_GROUPS), path.parent / "conf")
            self._groups = sorted({*self._groups, *group_names(path.parent)})
        return alias


def _package(text: str) -> str | None:
    """What a first line such as `# @package _global_` names."""
    header = re.match(r"(\s*#\s*@(?!package).*\n)*\s*#\s*@package +(\S+)", text)
    return header[2] if header else None


def _defaults(config: Config) -> list[Any]:
    entries = plain(config.get("defaults") or [])
    entries = entries if isinstance(entries, list) else [entries]
    if RESOLVER.search(str(entries)):
        raise InputError("defaults: resolvers such as ${oc.env:...} are not allowed")
    return entries


def _merge(base: Any, own: Any, path: tuple[str, ...]) -> Any:
    """Mappings merge, `None` removes, and anything else replaces."""
    if not isinstance(own, dict):
        return base if base is not None and isinstance(own, str) and own == MANDATORY else own
    if path[:-1] == ("methods",) and base is not None and own.keys() & MethodKeys.model_fields:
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

    def absolute_unless_module(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(absolute_unless_module, value))
        return value if isinstance(value, str) and is_module(value, folder) else absolute(value)

    config |= {key: absolute(config[key]) for key in ("r", "depends", "datasets") if key in config}
    if "python" in config:
        config["python"] = absolute_unless_module(config["python"])
    if isinstance(config.get("cases"), str):
        config["cases"] = absolute(config["cases"])
    if isinstance(reference := config.get("reference"), dict) and "file" in reference:
        reference["file"] = absolute(reference["file"])
    return config
