"""Where the package's source, the bundled studies and the configuration groups live."""

import os
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries both folders inside the package; a checkout has them beside it.
_ROOT = PACKAGE if (PACKAGE / "studies").is_dir() else PACKAGE.parent
BUNDLED_STUDIES = _ROOT / "studies"
BUNDLED_GROUPS = _ROOT / "conf"


@cache
def source_files() -> dict[tuple[str, ...], bytes]:
    """The package's Python and R files, by the parts of their paths, in order.

    Every run reads them all, and `pathlib` would take three times as long.
    """
    found = {}
    for folder, inner, names in os.walk(PACKAGE):
        inner[:] = set(inner) - {"__pycache__"}
        parts = Path(folder).parts[len(PACKAGE.parts) :]
        for name in names:
            if name.endswith((".py", ".R")) and not name.startswith("."):
                with open(f"{folder}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
                    found[*parts, name] = file.read()
    return dict(sorted(found.items()))
