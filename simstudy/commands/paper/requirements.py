"""What to install to run a study again: pinned packages, and a wheel of this very simstudy."""

import base64
import hashlib
import io
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from simstudy.core.bundled import PACKAGE


def pins(recorded: Mapping[str, str | None], extra: str = "") -> tuple[list[str], list[str]]:
    """`name==version` for simstudy's packages and the recorded ones, with all that they need.

    Second come those that no index is known to have. By that name, one may have another's code.
    """
    versions = {canonicalize_name(name): version for name, version in recorded.items() if version}
    found: dict[str, metadata.Distribution | None] = {}
    waiting = [("simstudy", extra), *((name, "") for name in versions)]
    for name, wanted in waiting:  # which grows
        try:
            found[name] = distribution = metadata.distribution(name)
        except metadata.PackageNotFoundError:
            if name in versions:
                found[name] = None
            continue
        waiting += [need for need in _needs(distribution, wanted) if need not in waiting]
    del found["simstudy"]
    indexed, others = list[str](), list[str]()
    for name, own in sorted(found.items()):
        version = versions.get(canonicalize_name(name)) or (own.version if own else "")
        (indexed if own and _is_indexed(own) else others).append(f"{name}=={version}")
    return indexed, others


def _needs(distribution: metadata.Distribution, extra: str) -> Iterator[tuple[str, str]]:
    for need in map(Requirement, distribution.requires or ()):
        if need.marker is None or need.marker.evaluate({"extra": extra}):
            yield from ((canonicalize_name(need.name), own) for own in ("", *need.extras))


def _is_indexed(distribution: metadata.Distribution) -> bool:
    """PEP 610 has installers note a folder, file or repository. Conda notes its builder's."""
    installer = (distribution.read_text("INSTALLER") or "").strip()
    direct = distribution.read_text("direct_url.json") is not None
    is_known = installer == "conda" or (bool(installer) and not direct)
    return is_known and "+" not in distribution.version


def own_wheel() -> tuple[str, bytes]:
    """The name and content of a wheel of the code that is running, however it was installed."""
    version = metadata.version("simstudy")
    info = f"simstudy-{version}.dist-info"
    paths = (path.relative_to(PACKAGE.parent) for path in sorted(PACKAGE.rglob("[!.]*.*")))
    files = {
        path.as_posix(): (PACKAGE.parent / path).read_bytes()
        for path in paths
        if "__pycache__" not in path.parts and (PACKAGE.parent / path).is_file()
    }
    needs = [f"Requires-Dist: {need}" for need in metadata.requires("simstudy") or ()]
    texts = {
        "METADATA": ["Metadata-Version: 2.1", "Name: simstudy", f"Version: {version}", *needs],
        "WHEEL": ["Wheel-Version: 1.0", "Root-Is-Purelib: true", "Tag: py3-none-any"],
        "entry_points.txt": ["[console_scripts]", "simstudy = simstudy.commands.main:main"],
    }
    files |= {f"{info}/{name}": "\n".join([*own, ""]).encode() for name, own in texts.items()}
    files[f"{info}/RECORD"] = "".join([*_record(files.items()), f"{info}/RECORD,,\n"]).encode()
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as wheel:
        for name, content in files.items():
            wheel.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)  # with no date
    return f"simstudy-{version}-py3-none-any.whl", buffer.getvalue()


def _record(files: Iterable[tuple[str, bytes]]) -> Iterator[str]:
    for name, content in files:
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        yield f"{name},sha256={digest},{len(content)}\n"
