import gc
import textwrap
from collections import Counter

import pytest
from click.testing import CliRunner

import simstudy
from simstudy.commands.main import main


def pytest_collection_finish():
    """Spare each garbage collection a walk over thousands of tests and their imports."""
    gc.freeze()


def pytest_terminal_summary(terminalreporter):
    """Say why tests were skipped, such as for want of R, in one line for each reason."""
    reasons = Counter(report.longrepr[2] for report in terminalreporter.stats.get("skipped", ()))
    for reason, count in reasons.items():
        terminalreporter.write_line(f"{reason} ({count})", yellow=True)


@pytest.fixture
def run_study(tmp_path):
    """Run a study from a mapping or a path, computing everything anew in a folder of its own."""
    folders = (tmp_path / f"outputs{number}" for number in range(1000))

    def run(study, *overrides, **options):
        return simstudy.run(study, overrides, out=next(folders), **options)

    return run


@pytest.fixture
def write(tmp_path):
    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    return write_file


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Call the command line in an empty working directory."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(
        main, list(map(str, arguments)), catch_exceptions=False
    )
