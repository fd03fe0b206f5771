"""What git knows of a folder. Without git or a repository, it knows nothing."""

import subprocess
from pathlib import Path
from typing import Any

_SECONDS_FOR_GIT = 5


def commit_named(name: str) -> str | None:
    """The commit that `HEAD~1`, a branch or the like stands for in the working directory."""
    try:
        return _git(Path(), "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")[0]
    except (OSError, ValueError, subprocess.SubprocessError):
        return None


def git_state(folder: Path) -> dict[str, Any] | None:
    """A folder's commit. It is dirty with an edited file, or a study or Python file never added."""
    try:
        lines = _git(folder, "status", "--porcelain=v2", "--branch", "--untracked-files=no")
        dirty = any(not line.startswith("#") for line in lines) or bool(
            _git(folder, "ls-files", "-o", "--exclude-standard", ":(glob)*.y*ml", ":(glob)*.py")
        )
    except (OSError, subprocess.SubprocessError):
        return None
    headers = dict(line.split(" ", 2)[1:] for line in lines if line.startswith("# branch."))
    commit = None if headers["branch.oid"] == "(initial)" else headers["branch.oid"]
    return {"commit": commit, "branch": headers["branch.head"], "dirty": dirty}


def _git(folder: Path, *words: str) -> list[str]:
    return subprocess.run(
        ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *words],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        timeout=_SECONDS_FOR_GIT,
        check=True,
    ).stdout.splitlines()
