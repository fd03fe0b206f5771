"""Reading the manual's examples. A place is a page's name, or `page#anchor` for one section."""

import re
import shlex
from pathlib import Path

import yaml

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
_FENCED = r"^```(\w*)\n(.*?)^```"


def sections(page):
    """From each heading's anchor, as GitHub makes it, to its text with that of its subsections."""
    found = [m for m in re.finditer(rf"{_FENCED}|^(#+) ([^\n]*)", page, re.S | re.M) if m[3]]
    texts = {}
    for place, heading in enumerate(found):
        ends = (later.start() for later in found[place + 1 :] if len(later[3]) <= len(heading[3]))
        anchor = re.sub(r"[^\w -]", "", heading[4].lower()).replace(" ", "-")
        texts.setdefault(anchor, page[heading.start() : next(ends, None)])
    return texts


def text(place):
    name, _, anchor = place.partition("#")
    page = ((ROOT if name == "README" else DOCS) / f"{name}.md").read_text("utf-8")
    return sections(page)[anchor] if anchor else page


def blocks(place, language=r"\w*"):
    found = re.findall(_FENCED, text(place), re.S | re.M)
    return [body for kind, body in found if re.fullmatch(language, kind)]


def studies(place):
    return [yaml.safe_load(body) for body in blocks(place, "yaml")]


def files(*places):
    """The examples whose first line is a comment that names their file."""
    bodies = (body for place in places for body in blocks(place))
    return {name[1]: body for body in bodies if (name := re.match(r"# (\w+\.\w+)\n", body))}


def commands(place):
    """The arguments of each command, without a comment or redirection that follows it."""
    lines = re.findall(r"^(?:\$ )?simstudy (.*?)(?:  | > [\w.]+$|$)", "".join(blocks(place)), re.M)
    return [shlex.split(line) for line in lines]


def succeed(cli, *listed):
    for arguments in listed:
        result = cli(*arguments)
        assert result.exit_code == 0, (arguments, result.output)
