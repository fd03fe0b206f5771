"""The keys of a study that decide how its results are shown, and no number."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from simstudy.core.errors import Problems
from simstudy.core.mathematics import marked, plain_text
from simstudy.study.interpolation import interpolate
from simstudy.study.schema import FigureKeys, StudyKeys, TableKeys, check_keys

KEYS = ("labels", "figures", "tables")


@dataclass(frozen=True)
class Labels:
    """What readers see in place of names. Their mathematics comes marked.

    A name's `group` is `factors`, `methods`, `targets`, `measures`, or for a level its factor.
    """

    written: Mapping[str, str] = field(default_factory=dict)

    def of(self, group: str, name: str, default: str | None = None) -> str:
        keys = self.keys_for(group, name)
        label = next((self.written[key] for key in keys if key in self.written), None)
        return (name if default is None else default) if label is None else marked(label)

    def of_all(self, group: str, names: Sequence[str]) -> dict[str, str]:
        """A label for each name. Labels that look alike are told apart by their names."""
        labels = {name: self.of(group, name) for name in names}
        if not self.written or len(set(map(plain_text, labels.values()))) == len(labels):
            return labels
        looks = [plain_text(label) for label in labels.values()]
        return {
            name: label if label == name or looks.count(look) == 1 else f"{label} ({name})"
            for (name, label), look in zip(labels.items(), looks, strict=True)
        }

    def within(self, text: str) -> str:
        """A caption or a title, which is text but for the labels that it quotes."""
        quoted = sorted((label for label in self.written.values() if "$" in label), key=len)
        pattern = "|".join(map(re.escape, reversed(quoted)))
        return re.sub(pattern, lambda found: marked(found[0]), text) if quoted else text

    @staticmethod
    def keys_for(group: str, name: str) -> tuple[str, str]:
        return f"{group}.{name}", name


@dataclass(frozen=True)
class Presentation:
    labels: Labels = field(default_factory=Labels)
    figures: Mapping[str, FigureKeys] = field(default_factory=dict)
    tables: Mapping[str, TableKeys] = field(default_factory=dict)

    @classmethod
    def of(cls, keys: StudyKeys, problems: Problems) -> Self:
        labels = {}
        for name, label in keys.labels.items():
            with problems.at(f"labels.{name}"):
                marked(label)
                labels[name] = label
        return cls(Labels(labels), keys.figures, keys.tables)

    @classmethod
    def of_config(cls, config: Mapping[str, Any]) -> Self:
        """Read a resolved study, as `Study.config` and a run's folder hold it."""
        problems = Problems()
        own = interpolate({key: config[key] for key in KEYS if key in config}, problems)
        presentation = cls.of(check_keys(own, problems), problems)
        problems.raise_any()
        return presentation
