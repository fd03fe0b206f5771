import io
import os
import sys
from importlib.metadata import version

import pytest

from simstudy.core.errors import InputError
from tests.providers.python.conftest import Code


def test_only_the_files_own_public_functions_are_offered(load, tmp_path):
    (tmp_path / "neighbour.py").write_text("def theirs(): pass\ndef make(): return lambda: 1")
    code = load("""
        import functools
        from numpy import mean
        from numpy.random import normal
        from neighbour import make, theirs
        class Model: pass
        def _private(): pass
        def plain(x):
            "Its documentation."
        @functools.cache
        def cached(): pass
        def drawing(rng): pass
        fixed, made = functools.partial(plain, 1), make()
    """)
    assert list(code.functions) == ["plain", "cached", "drawing", "fixed", "made"]
    assert code.functions["plain"].implementation.__doc__ == "Its documentation."
    assert [name for name, f in code.functions.items() if not f.draws_unseen] == ["drawing"]


@pytest.mark.parametrize(
    ("source", "ending"),
    [
        ("def f(:", "SyntaxError"),
        ("import no_such", "ModuleNotFound"),
        ("sys.exit()", "SystemExit"),
    ],
)
def test_import_errors_show_the_users_traceback_only(load, source, ending):
    with pytest.raises(InputError, match=rf'(?s)users_methods.py", line 4.*{ending}') as caught:
        load(source)("1")
    assert str(caught.value).count("File ") == 1


def test_missing_files_and_clashing_names_are_refused(tmp_path):
    files = [tmp_path / folder / "fit.py" for folder in "ab"]
    with Code(files) as code, pytest.raises(InputError, match="no Python file"):
        _ = code.functions
    for file in files:
        file.parent.mkdir()
        file.write_text("def f(): pass")
        file.with_name("tools.py").touch()
    with Code(files) as code, pytest.raises(InputError, match="f is defined in both"):
        _ = code.functions
    files[1].write_text("import tools")
    with Code(files) as code, pytest.raises(InputError, match="tools could be"):
        _ = code.functions


def test_a_file_may_be_named_like_a_loaded_module(load):
    assert load("def f(): return random.random() < 1", name="random.py")("f()").value.data[0]


def test_imports_are_listed_with_the_lazy_ones(load, tmp_path):
    (tmp_path / "package").mkdir()
    (tmp_path / "package" / "late.py").write_text("import json, warnings, yaml; warnings.warn('a')")
    code = load("def f():\n  import package.late\n  return 'numba' in sys.modules")
    value, faults = code("f()")
    assert not faults
    assert not value.data[0]
    assert sorted(file.name for file in code.provider.inputs.sources) == [
        "late.py",
        "users_methods.py",
    ]
    assert code.versions()["python"] == {name: version(name) for name in ("numpy", "PyYAML")}
    assert not list(tmp_path.rglob("__pycache__"))


def test_an_edit_reaches_the_next_run_and_not_this_one(load, tmp_path):
    source = "from neighbour import K\ndef f(): return K\ndef crash(): os._exit(1)"
    neighbour = tmp_path / "neighbour.py"
    neighbour.write_text("K = 1")
    running = load(source)
    assert running("crash()").faults
    written = neighbour.stat().st_mtime_ns
    neighbour.write_text("K = 2")
    os.utime(neighbour, ns=(written, written))
    assert running("f()").value.data[0] == 1
    assert load(source)("f()").value.data[0] == 2


def test_blas_has_one_thread(load):
    source = """
        from threadpoolctl import threadpool_info
        def f(): return [pool["num_threads"] for pool in threadpool_info()]
    """
    assert (load(source)("f()").value.data == 1).all()


def test_the_debugger_opens_where_the_function_raised(load, monkeypatch, capsys):
    path = list(sys.path)
    monkeypatch.setattr("sys.stdin", io.StringIO("p hidden * 2\ncontinue\n"))
    source = "def f(hidden):\n  print('hello')\n  raise ValueError('no')"
    with load(source, debug=True) as code:
        assert code("f(2121)").faults.errors[0] == "ValueError: no"
    output = capsys.readouterr()
    assert not output.out
    assert all(text in output.err for text in ("hello", "ValueError: no", "4242"))
    assert sys.path == path
    assert "users_methods" not in sys.modules
