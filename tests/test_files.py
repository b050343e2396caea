import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from fourierswarm import _files


def write(path, content=b"new", fault=None):
    with _files.replacing(path) as file:
        file.write(content)
        if fault:
            raise fault


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_full_disk_is_named_and_leaves_the_earlier_file(tmp_path):
    write(tmp_path / "file", b"earlier")
    with pytest.raises(OSError, match=r"cannot write .*file: no space left"):
        write(tmp_path / "file", fault=OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)))
    assert contents(tmp_path) == {"file": b"earlier"}


def test_a_killed_writers_draft_is_removed_and_a_live_ones_is_not(tmp_path):
    dies = (
        "import os, sys; from fourierswarm._files import replacing\n"
        "with replacing(sys.argv[1]): os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", dies, tmp_path / "file"], check=True)
    (tmp_path / ".0123456789abcdef.part").touch()  # as format 1's writer named them
    os.utime(tmp_path / ".0123456789abcdef.part", (0, 0))
    (tmp_path / ".mine.part").write_bytes(b"kept")
    assert len(contents(tmp_path)) == 3
    with _files.replacing(tmp_path / "slow") as slow:
        _files._remove_stale_drafts.cache_clear()
        write(tmp_path / "file")
        slow.write(b"late")
    assert contents(tmp_path) == {".mine.part": b"kept", "file": b"new", "slow": b"late"}


@pytest.mark.parametrize("n_refusals", [2, 99])
def test_a_target_that_another_program_holds_loses_nothing(tmp_path, monkeypatch, n_refusals):
    write(target := tmp_path / "a.csv", b"earlier")
    refusals, replace = iter(range(n_refusals)), Path.replace

    def as_on_windows(draft, to):
        if to == target and next(refusals, None) is not None:
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(draft, to)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    monkeypatch.setattr(_files.time, "sleep", lambda seconds: None)
    if n_refusals == 2:
        write(target)
        assert contents(tmp_path) == {"a.csv": b"new"}
    else:
        with pytest.raises(PermissionError, match=r"in use: the new file is .*a-new\.csv"):
            write(target)
        assert contents(tmp_path) == {"a.csv": b"earlier", "a-new.csv": b"new"}


def test_a_target_that_is_mounted_by_itself_is_written_in_place(tmp_path, monkeypatch):
    write(target := tmp_path / "a.csv", b"earlier")
    replace = Path.replace

    def as_in_docker(draft, to):
        if to == target:
            raise OSError(errno.EBUSY, "Device or resource busy")
        return replace(draft, to)

    monkeypatch.setattr(Path, "replace", as_in_docker)
    write(target)
    assert contents(tmp_path) == {"a.csv": b"new"}
