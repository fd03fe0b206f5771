import shutil

import pytest

import simstudy
from simstudy.store.inventory import part_checksums
from simstudy.store.parts import number_columns, read_groups, write_part
from simstudy.study.outputs import Recorder


def test_a_sound_run_is_verified(run, study, cli):
    study["methods"] |= {"fails": "t_test(x[x > 1])", "both": '{"a": x[0], "b": x[1]}'}
    made = run(study)
    made.update(packages=made.record["packages"] | {"numpy": "1.0"})
    result = cli("verify", "demo", "--all")
    assert result.exit_code == 0
    assert "480 results match bit for bit" in result.output
    assert "numpy: 1.0 then" in result.output


@pytest.mark.parametrize(("factor", "passed"), [(1 + 1e-13, True), (1 + 1e-6, False)])
def test_one_altered_number_is_found(run, study, factor, passed):
    made = run(study)
    (path,) = made.reader.paths
    blocks = [group.block() for group in read_groups(path)]
    (middle,) = (block for block in blocks if block.method == "middle")
    middle.columns["estimate"] = middle.columns["estimate"].copy()
    middle.columns["estimate"][7] *= factor
    write_part(path, blocks, made.layout, number_columns(path), made.id)
    made.update(parts=part_checksums(path.parent))
    found = simstudy.verify(made, all=True)
    assert (found.passed, found.methods["middle"].inexact) == (passed, 1)
    assert found.methods["middle"].example == (None if passed else (0, 7))


@pytest.mark.parametrize("damage", ["cut", "remove", "copy", "flip"])
def test_a_bad_part_is_named(run, study, cli, damage):
    (part,) = run(study).reader.paths
    content = bytearray(part.read_bytes())
    if damage == "remove":
        part.unlink()
    elif damage == "copy":
        part = shutil.copy(part, part.with_name("part-000000 (copy).parquet"))
    else:
        content[len(content) // 4] ^= damage == "flip"
        part.write_bytes(content[:-9] if damage == "cut" else content)
    for command in [["verify"], ["summary"], ["summary", "--measure", "mae"]]:
        result = cli(*command, "demo")
        assert result.exit_code == 1
        assert part.name in result.output


def test_another_summary_or_study_is_named(run, study):
    first, second = run(study), run(study, "seed=1", "replicates=20")
    shutil.copy(second.folder / "summary.parquet", first.folder)
    shutil.copy(second.folder / "study.yaml", first.folder)
    summary, file = simstudy.verify(first).faults
    assert "summary.parquet is not the summary" in summary
    assert "study.yaml has other" in file


@pytest.mark.parametrize("when", ["then", "now"])
def test_a_version_that_stores_other_fields_verifies_the_run(run, study, monkeypatch, when):
    study |= {"methods": {"t": "t_test(x)", "middle": "median(x)"}, "measures": ["mean"]}
    start = Recorder.__init__

    def storing_more(recorder, *arguments, **options):
        start(recorder, *arguments, **options)
        recorder.kept |= {"p_value"}

    with monkeypatch.context() as earlier:
        if when == "then":
            earlier.setattr(Recorder, "__init__", storing_more)
        made = run(study)
    assert ("p_value" in made.reader.fields("t", "")) == (when == "then")
    if when == "now":
        monkeypatch.setattr(Recorder, "__init__", storing_more)
    found = simstudy.verify(made, all=True)
    assert found.passed
    assert [(a.compared, a.inexact) for a in found.methods.values()] == [(120, 0)] * 2
