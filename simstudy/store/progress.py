"""How far an unfinished run has come, as its process last noted it."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from simstudy.core.durations import duration
from simstudy.core.run_files import PROGRESS_FILE
from simstudy.store.files import write_json


@dataclass(frozen=True)
class Progress:
    """`share` of the work is done. `seconds_left` is `None` until the speed is known."""

    share: float
    seconds_left: float | None

    def __str__(self) -> str:
        left = f", about {duration(self.seconds_left)} left" if self.seconds_left else ""
        return f"{math.floor(100 * self.share)}% done{left}"

    def save(self, folder: Path) -> None:
        write_json(folder / PROGRESS_FILE, asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        try:
            return cls(**json.loads((folder / PROGRESS_FILE).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None
