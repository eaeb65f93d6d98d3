"""Whatever the package writes, an earlier file is replaced whole and keeps its permissions and its links."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from matplotlib.figure import Figure

from d2dopt.atomic import replacing, write_whole
from d2dopt.cli import main

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions, links and pipes")
SOLVE = "solve max-links --devices 20 --method greedy"
COMPARE = "compare max-links --devices 40 --count 2 --methods greedy --workers 0"


@posix
@pytest.mark.parametrize(
    ("command", "name"),
    [
        (f"{SOLVE} --out", "a.json"),
        (f"{SOLVE} --out", "a.csv"),
        (f"{SOLVE} --plot", "a.SVG"),
        (f"{COMPARE} --out", "a.csv"),
    ],
)
def test_permissions_and_links_stay(tmp_path, command, name):
    (real := tmp_path / "real").write_text("old")
    real.chmod(0o640)
    (link := tmp_path / name).symlink_to("real")
    assert main([*command.split(), str(link)]) == 0
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)
    assert real.read_text() != "old"
    assert set(tmp_path.iterdir()) == {real, link}


@pytest.mark.parametrize("command", [SOLVE, COMPARE])
def test_a_failed_plot_leaves_the_old_picture(tmp_path, monkeypatch, capsys, command):
    def half_written(figure, file, **settings):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Figure, "savefig", half_written)
    (picture := tmp_path / "a.png").write_text("old")
    assert main([*command.split(), "--plot", str(picture)]) == 2
    assert "a.png: No space" in capsys.readouterr().err
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@posix
def test_a_new_file_is_as_open_as_any_other_and_a_private_one_is_never_exposed(tmp_path):
    (usual := tmp_path / "usual").touch()
    write_whole(new := tmp_path / ("n" * 250), b"new")
    assert new.stat().st_mode == usual.stat().st_mode
    new.chmod(0o600)
    with replacing(new) as file:
        assert os.fstat(file.fileno()).st_mode & 0o077 == 0


@posix
def test_a_pipe_is_written_into(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as reader:
        read = reader.submit(pipe.read_bytes)
        write_whole(pipe, b"through")
    assert (read.result(), pipe.is_fifo()) == (b"through", True)
