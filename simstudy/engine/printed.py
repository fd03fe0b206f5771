"""What the user's Python prints, on its way to a log of bounded size."""

from collections import deque
from pathlib import Path

from simstudy.core.run_files import LOG_FILE
from simstudy.store.files import writing

_MOST_CHARACTERS = 1_000_000
_CUT = "\n[The rest of the output was not kept.]\n"


class Printed:
    """Collects printed text until it is saved. Any thread may `add`."""

    def __init__(self) -> None:
        self.characters = 0
        self._unsaved: deque[str] = deque()

    def add(self, text: str) -> None:
        room = _MOST_CHARACTERS - self.characters
        self.characters += len(text)
        if room >= 0:
            self._unsaved.append(text if len(text) <= room else text[:room] + _CUT)

    def save(self, folder: Path) -> None:
        """Append what is new, unless earlier attempts at the run have filled the log."""
        if text := "".join(self._unsaved.popleft() for _ in range(len(self._unsaved))):
            with writing(path := folder / LOG_FILE), path.open("a", encoding="utf-8") as log:
                if log.tell() <= 4 * _MOST_CHARACTERS:
                    log.write(text)
