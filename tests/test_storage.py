import errno
import subprocess
import sys

import pytest

from strcr.storage import atomic_write


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("error", [ValueError(), KeyboardInterrupt(), OSError(errno.ENOSPC, "disk full")])
def test_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, error):
    (tmp_path / "out").write_bytes(b"old")
    with pytest.raises(type(error)), atomic_write(tmp_path / "out") as file:
        file.write(b"new")
        raise error
    assert files_in(tmp_path) == {"out": b"old"}


def test_write_that_cannot_take_its_name_leaves_nothing(tmp_path):
    (tmp_path / "out").mkdir()
    with pytest.raises(IsADirectoryError), atomic_write(tmp_path / "out") as file:
        file.write(b"new")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_two_writers_each_write_a_whole_file(tmp_path):
    with atomic_write(tmp_path / "out") as slow:
        slow.write(b"slow ")
        slow.flush()
        with atomic_write(tmp_path / "out") as quick:
            quick.write(b"quick")
        assert (tmp_path / "out").read_bytes() == b"quick"
        slow.write(b"writer")
    assert files_in(tmp_path) == {"out": b"slow writer"}


def test_next_write_clears_away_the_part_of_a_killed_writer(tmp_path):
    code = (
        "import os, pathlib, sys; from strcr.storage import atomic_write\n"
        "with atomic_write(pathlib.Path(sys.argv[1])) as file: file.write(bytes(10**5)); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "out[1]"], check=True)
    assert len(files_in(tmp_path)) == 1
    with atomic_write(tmp_path / "out[1]") as file:
        file.write(b"whole")
    assert files_in(tmp_path) == {"out[1]": b"whole"}
