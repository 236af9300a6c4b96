import io
import json
import math
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from saving_helpers import edit_members

import pyrltab as rl
from pyrltab.io import archive

ARRAYS = {
    "strided": np.arange(24.0).reshape(4, 6)[::2, ::-1],
    "transposed": np.arange(6, dtype=np.int32).reshape(2, 3).T,
    "big/endian": np.arange(3, dtype=">f8"),
    "flags": np.array([True, False]),
    "empty": np.zeros((0, 3)),
    "scalar": np.array(2.5),
    "text": np.array(["é", "left"]),
    "records": np.array([(1, 0.5)], [("state", "i4"), ("reward", "f8")]),
}


@pytest.fixture
def path(tmp_path):
    archive.write(tmp_path / "file", "test", {"limit": math.inf}, {"table": np.arange(5.0)})
    return tmp_path / "file"


def edit_header(path, **changes):
    def edit(members):
        members["header.json"] = json.dumps(json.loads(members["header.json"]) | changes)

    edit_members(path, edit)


def test_arrays_of_any_layout_come_back_and_numpy_reads_them_too(path):
    arrays = ARRAYS | {"blocks": np.arange(300_000.0)}
    archive.write(path, "test", {"name": "é\ud800", "limit": math.inf}, arrays)
    kind, meta, loaded, _ = archive.read(path)
    assert (kind, meta, loaded.keys()) == ("test", {"name": "é\ud800", "limit": math.inf}, arrays.keys())
    with np.load(path, allow_pickle=False) as by_numpy:
        for name, array in arrays.items():
            assert loaded[name].dtype == array.dtype.newbyteorder("=")
            assert np.array_equal(loaded[name], array)
            assert np.array_equal(by_numpy[name], array)


def test_every_cut_is_refused_and_no_changed_byte_changes_the_result(path):
    whole = path.read_bytes()
    for at in range(len(whole)):
        path.write_bytes(whole[:at])
        with pytest.raises(ValueError, match="cannot load"):
            archive.read(path)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x41]) + whole[at + 1 :])
        try:
            kind, meta, arrays, _ = archive.read(path)
        except ValueError:
            continue
        assert (kind, meta, arrays["table"].tolist()) == ("test", {"limit": math.inf}, [0, 1, 2, 3, 4])


def test_a_newer_file_says_to_upgrade(path):
    edit_header(path, version=archive.VERSION + 1, written_by="9.0")
    with pytest.raises(ValueError, match=r"from pyrltab 9\.0.*upgrade"):
        rl.load(path)


def test_other_files_are_named_as_such(path):
    with pytest.raises(ValueError, match="holds a 'test'"):
        rl.load(path)
    path.write_text("state,action\n0,1\n")
    with pytest.raises(ValueError, match="not a pyrltab file"):
        rl.load(path)
    np.savez(path, q=np.zeros(3))
    with pytest.raises(ValueError, match="not a pyrltab file"):
        rl.load(path.with_suffix(".npz"))
    with pytest.raises(FileNotFoundError):
        rl.load(path.with_suffix(".missing"))


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"descr": "<f8", "shape": (2**50,)}, "claims 9,007,199,254,740,992 bytes, but has 40"),
        ({"descr": "<U0", "shape": (2**50,)}, "plain numbers"),
        ({"descr": "|O", "shape": (5,)}, "plain numbers"),
        ({"descr": [("field", "|O")], "shape": (5,)}, "plain numbers"),
        ({"descr": "|b1", "shape": (40,)}, "neither 0 nor 1"),
    ],
)
def test_an_array_is_checked_before_it_is_allocated(path, header, message):
    member = io.BytesIO()
    np.lib.format.write_array_header_1_0(member, header | {"fortran_order": False})
    edit_members(path, lambda members: members.update({"table.npy": member.getvalue() + b"\x02" * 40}))
    with pytest.raises(ValueError, match=message):
        archive.read(path)


def test_compressed_and_missing_members_are_refused(path):
    edit_members(path, lambda members: None, zipfile.ZIP_DEFLATED)
    with pytest.raises(ValueError, match="compressed"):
        archive.read(path)
    edit_members(path, lambda members: members.pop("table.npy"))
    with pytest.raises(ValueError, match="members are not those"):
        archive.read(path)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(path):
    before = path.read_bytes()
    with pytest.raises(TypeError, match="'objects' holds object"):
        archive.write(path, "test", {}, {"fine": np.zeros(9), "objects": np.array([None])})
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.parametrize("on_overflow", ["SIG_IGN", "SIG_DFL"], ids=["full disk", "killed"])
def test_a_write_that_stops_halfway_leaves_the_old_file(path, on_overflow):
    before = path.read_bytes()
    script = f"""
import resource, signal, sys, pyrltab as rl
agent = rl.QLearning(gamma=0.9, n_states=100_000, n_actions=4)
signal.signal(signal.SIGXFSZ, signal.{on_overflow})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))
agent.save(sys.argv[1])
"""
    done = subprocess.run(
        [sys.executable, "-Bc", script, path], capture_output=True, text=True, cwd=path.parent
    )
    assert "File too large" in done.stderr if on_overflow == "SIG_IGN" else done.returncode < 0
    assert path.read_bytes() == before
