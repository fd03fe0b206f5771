"""The software that decides a replicate's bits, which all workers must share."""

from collections.abc import Iterable, Mapping

from simstudy.core.errors import RunError
from simstudy.engine.provenance import installed_version, packages


def environment(distributions: Iterable[str] = ()) -> dict[str, str | None]:
    """The versions of our own libraries and source, and of some others."""
    return {name: installed_version(name) for name in distributions} | packages()


def require_same(
    here: Mapping[str, str | None], there: Mapping[str, str | None], worker: str
) -> None:
    differences = [
        f"\n  {name}: {version or 'none'} here, {there[name] or 'none'} there"
        for name, version in here.items()
        if there.get(name, version) != version
    ]
    if differences:
        raise RunError(
            f"{worker} has other software, so its numbers could differ. Install the same "
            f"versions, and start the workers again:{''.join(differences)}"
        )
