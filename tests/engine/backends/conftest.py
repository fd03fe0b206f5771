import pytest

METHODS = '''
    import os
    import time
    from pathlib import Path


    def slow_mean(x, pause, marks):
        """Each call leaves the name of the worker that asked for it."""
        if x[0] > 6.5:
            raise ValueError("too large")
        if marks:
            Path(marks, str(os.getppid())).touch()
        time.sleep(pause)
        return x.mean()


    def rarely_lazy(x, n):
        if n == 20 and x[0] > 6:
            import cloudpickle
            from tools import late

            print("went the rare way")
            return late.midrange(x)
        return x[0]
'''
STUDY = """
    python: methods.py
    replicates: 150
    datasets: {pilot: pilot.csv}
    parameters: {pause: 0, marks: '""'}
    grid: {n: [5, 20]}
    data:
      x: draw(empirical(pilot.weight), n) + draw(normal(), n)
    truth: 3
    methods:
      slow: slow_mean(x, pause, marks)
      lazy: rarely_lazy(x, n)
      test: t_test(x, mu=3)
"""


@pytest.fixture
def study(write):
    """A study with the user's Python, a module that it imports late, and a data set."""
    write("study/methods.py", METHODS)
    write("study/tools/__init__.py", "")
    write("study/tools/late.py", "def midrange(x): return (x.min() + x.max()) / 2")
    write("study/pilot.csv", "weight\n1\n2.5\n6\n")
    return write("study/study.yaml", STUDY)


@pytest.fixture
def marks(tmp_path):
    (folder := tmp_path / "marks").mkdir()
    return folder
