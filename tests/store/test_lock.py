import errno
import os

import pytest

from simstudy.store import lock
from simstudy.store.lock import holding, is_held

STUDY = {"data": {"x": "draw(normal(), 5)"}, "methods": {"m": "mean(x)"}, "replicates": 20}


@pytest.fixture(params=[errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP], ids=errno.errorcode.get)
def without_flock(request, monkeypatch):
    def refuse(*_):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    monkeypatch.setattr(lock, "_SECONDS_BETWEEN_BEATS", 0.03)


@pytest.mark.usefixtures("without_flock")
class TestOnADiskWithoutLocks:
    def test_a_study_runs_and_is_deleted(self, run_study):
        run = run_study(STUDY)
        assert len(run.replicates()) == 20
        run.delete()
        assert not run.folder.exists()

    def test_a_holder_keeps_others_out(self, tmp_path):
        with holding(tmp_path) as taken:
            assert taken
            assert is_held(tmp_path)
        assert not is_held(tmp_path)

    def test_a_killed_holder_keeps_nobody_out(self, tmp_path):
        (tmp_path / ".heartbeat").write_text("its last beat")
        assert not is_held(tmp_path)
