"""Where the bundled studies and configuration groups live."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries both folders inside the package; a checkout has them beside it.
_ROOT = PACKAGE if (PACKAGE / "studies").is_dir() else PACKAGE.parent
BUNDLED_STUDIES = _ROOT / "studies"
BUNDLED_GROUPS = _ROOT / "conf"
