"""Writing a file destroys nothing, and leaves nothing behind."""

import os
import subprocess
import sys

import pytest

import pyrltab as rl
from pyrltab.io import atomic

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="owners and /dev are POSIX's")
WALK = rl.envs.RandomWalk(1)


@pytest.mark.parametrize("path", ["/dev/stdout", "/dev/fd/1", "link"])
@pytest.mark.parametrize("mode", ["a", "r+"])
def test_a_stream_is_added_to(path, mode, tmp_path):
    (tmp_path / "link").symlink_to("/dev/stdout")
    (results := tmp_path / "results").write_text("earlier\n")
    solved = "import pyrltab as rl; best = rl.solve(rl.envs.RandomWalk(1), 1)"
    script = f"{solved}; print('before'); best.to_table({path!r}); print('after')"
    with results.open(mode) as stream:
        stream.seek(0, os.SEEK_END)
        subprocess.run([sys.executable, "-c", script], stdout=stream, cwd=tmp_path, check=True)
    lines = results.read_text().splitlines()
    assert (lines[:3], lines[-1]) == (["earlier", "before", "state,action,value"], "after")


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() != 0, reason="only root can give files away")
@pytest.mark.parametrize("may_chown", [True, False])
def test_saving_over_a_file_keeps_its_owner(may_chown, tmp_path, monkeypatch):
    def refuse(*arguments, **options):
        raise PermissionError

    (path := tmp_path / "model").write_text("old")
    os.chown(path, 1234, 5678)
    path.chmod(0o664)
    if not may_chown:
        monkeypatch.setattr(os, "chown", refuse)
    WALK.save(path)
    assert (path.stat().st_uid, path.stat().st_gid, path.stat().st_mode & 0o777) == (1234, 5678, 0o664)
    assert rl.load(path).fingerprint == WALK.fingerprint
    assert os.listdir(tmp_path) == ["model"]


def test_the_next_save_clears_up_after_a_killed_one_but_not_a_running_one(tmp_path):
    script = "import os\nfrom pyrltab.io.atomic import replacing\nwith replacing('lost'): os._exit(1)"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path)
    assert len(os.listdir(tmp_path)) == 1
    (elsewhere := tmp_path / f".pyrltab-{'0' * 8}-999999999-{'0' * 16}.part").touch()
    (tmp_path / ".mine.part").touch()
    with atomic.replacing(tmp_path / "running") as draft:
        atomic._next_tidying.clear()
        WALK.save(tmp_path / "model")
        assert set(os.listdir(tmp_path)) == {draft.name, elsewhere.name, ".mine.part", "model"}
    os.utime(elsewhere, (0, 0))
    atomic._next_tidying.clear()
    WALK.save(tmp_path / "model")
    assert set(os.listdir(tmp_path)) == {"running", ".mine.part", "model"}
