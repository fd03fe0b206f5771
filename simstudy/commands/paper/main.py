"""Writing a paper's folder, without harm to what the user has put or changed there."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from simstudy.commands.paper.description import as_latex, as_markdown, description
from simstudy.commands.paper.exhibits import exhibit_files
from simstudy.commands.paper.reproduction import reproduction_files
from simstudy.core.errors import InputError
from simstudy.providers.child.digests import digest
from simstudy.render.destination import write_to
from simstudy.render.summary.results import Results
from simstudy.store.arrow import level_label
from simstudy.store.files import json_text, remove_file
from simstudy.store.folder import StoredRun
from simstudy.study.presentation import KEYS, Presentation
from simstudy.study.read import read_study

MANIFEST = ".simstudy-paper.json"  # the hash of each file as it was written
_PREVIEW = r"""\documentclass{article}
\usepackage[margin=1in]{geometry}
\usepackage{amsmath,amssymb,booktabs,graphicx}
\begin{document}
\input{design}
\clearpage
%s
\end{document}
"""


def write_paper(run: StoredRun, to: Path, study: str | Path | None, force: bool) -> list[str]:
    """Write the folder, and give what its author should know. `study` has newer presentation."""
    run.check_has_study()
    if not run.complete:
        raise InputError(f"a paper needs a complete run, and {run.id} is {run.status}. Finish it")
    if study is not None:
        run = _presented_as_in(run, study)
    results = Results.of(run)
    (files, left_out), parts = exhibit_files(results), description(results)
    floats = [rf"\input{{{place}}}" for place in files if place.endswith(".tex")]
    texts = {"design.tex": as_latex(parts), "design.md": as_markdown(parts)}
    texts["preview.tex"] = _PREVIEW % "\n".join(floats)
    again, cautions = reproduction_files(run)
    files |= {place: text.encode() for place, text in texts.items()}
    files |= {f"reproduce/{place}": content for place, content in again.items()}
    _write_folder(to, files, force)
    return [*left_out, *_unused_labels(results), *cautions]


def _presented_as_in(run: StoredRun, study: str | Path) -> StoredRun:
    newer, copy = read_study(study).config, StoredRun(run.folder)
    copy.config = {key: value for key, value in run.config.items() if key not in KEYS}
    copy.config |= {key: newer[key] for key in KEYS if key in newer}
    copy.presentation = Presentation.of_config(newer)
    return copy


def _unused_labels(results: Results) -> Iterator[str]:
    """They are no mistake in a study, since an override may have removed what they name."""
    run, labels = results.run, results.run.presentation.labels
    groups: dict[str, Iterable[str]] = {
        "factors": [*run.layout.factor_names, "method", "target", *run.config.get("data", ())],
        "methods": run.layout.methods,
        "targets": [target for _, target in results.outputs],
        "measures": [*results.measures, *run.layout.measure_names],
    }
    levels = [(f.name, map(level_label, f.levels)) for f in run.layout.scenarios.factors]
    known = {
        key
        for group, names in [*groups.items(), *levels]
        for name in names
        for key in labels.keys_for(group, name)
    }
    if unused := [key for key in labels.written if key not in known]:
        yield f"These labels name nothing in the run: {', '.join(unused)}."


def _write_folder(folder: Path, files: Mapping[str, bytes], force: bool) -> None:
    earlier, digests = _manifest(folder), {place: digest(own) for place, own in files.items()}
    found = {place: _digest_of(folder / place) for place in {*files, *earlier}}
    edited = [p for p in files if found[p] not in (None, earlier.get(p), digests[p])]
    if edited and not force:
        raise InputError(
            f"{folder} has files that you wrote or edited, and that would be replaced: "
            f"{', '.join(edited)}. Move them, or give --force"
        )
    for place, content in files.items():
        if found[place] != digests[place]:
            write_to(folder / place, content)
    for place in earlier.keys() - files.keys():
        if found[place] == earlier[place]:
            remove_file(folder / place)
    write_to(folder / MANIFEST, json_text(digests).encode())


def _manifest(folder: Path) -> dict[str, str]:
    """Without a sound one, every file there is the user's."""
    with suppress(OSError, ValueError, AttributeError):
        entries = json.loads((folder / MANIFEST).read_bytes()).items()
        inside = folder.resolve()
        return {p: str(own) for p, own in entries if (inside / p).resolve().is_relative_to(inside)}
    return {}


def _digest_of(path: Path) -> str | None:
    return digest(path.read_bytes()) if path.is_file() else None
