"""What `verify` found, as text."""

from simstudy.commands.verify.main import Verification
from simstudy.core.shell import command_text
from simstudy.render.tables.display import Display
from simstudy.render.tables.numbers import counted
from simstudy.render.tables.printing import print_remark, print_table


def print_verification(found: Verification, style: str) -> None:
    agreements = found.methods.values()
    columns: dict[str, list[object]] = {
        "method": list(found.methods),
        "compared": [a.compared for a in agreements],
        "identical": [a.compared - a.inexact for a in agreements],
        "within_rounding": [a.inexact - a.different for a in agreements],
        "different": [a.different for a in agreements],
    }
    if found.methods or style != "table":
        print_table(columns, style, Display(columns, "Replicates computed again", keys=1))
    lines = [*_examples(found), *found.faults, *_environment(found), _verdict(found)]
    print_remark("\n".join(["", *lines]), style, wrap=False)


def _examples(found: Verification) -> list[str]:
    lines, run = [], found.run
    for method, agreement in found.methods.items():
        if agreement.example is not None:
            scenario, replicate = agreement.example
            words = ["simstudy", "replay", str(run.folder), "--replicate", str(replicate)]
            words += ["--where", run.layout.scenarios.condition(scenario)]
            lines += [f"{method} differs, for one in:", f"  {command_text(words)}"]
    return lines


def _environment(found: Verification) -> list[str]:
    changes = [
        f"  {name}: {then} then, {now} now" for name, (then, now) in found.environment.items()
    ]
    return ["The environment differs:", *changes] if changes else ["The environment is the same."]


def _verdict(found: Verification) -> str:
    agreements = found.methods.values()
    compared = counted(sum(a.compared for a in agreements), "result")
    if different := sum(a.different for a in agreements):
        return f"Not verified: {different:,} of {compared} do not match."
    if found.faults:
        return f"Not verified: the folder has {counted(len(found.faults), 'fault')}."
    closeness = "to rounding" if any(a.inexact for a in agreements) else "bit for bit"
    partial = "" if found.run.complete else " The run is partial."
    return f"Verified: {compared} match {closeness}.{partial}"
