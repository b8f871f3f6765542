import os
import stat
from pathlib import Path

import pytest

from edgekit.errors import UsageError
from edgekit.files import atomic_file, atomic_files, cache_file, guarded, will_read


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = os.umask(0o022)
    yield
    os.umask(before)


def write(path, contents=b"new"):
    with atomic_file(Path(path)) as stream:
        stream.write(contents)


@pytest.mark.parametrize("kept", [0o600, 0o640, 0o666, 0o755, 0o444])
def test_a_replaced_file_keeps_its_mode_and_its_partial_file_never_has_more(kept, monkeypatch):
    path, created, real_open = Path("out"), [], os.open
    path.write_bytes(b"old")
    path.chmod(kept)
    os.utime(path, (1, 1))

    def watched(*arguments, **options):
        descriptor = real_open(*arguments, **options)
        created.append(stat.S_IMODE(os.fstat(descriptor).st_mode))
        return descriptor

    monkeypatch.setattr(os, "open", watched)
    write(path)
    assert (path.read_bytes(), mode(path), created) == (b"new", kept, [kept & 0o600])
    assert path.stat().st_mtime > 1


def test_a_new_file_follows_the_umask():
    write("out")
    assert mode(Path("out")) == 0o644


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
@pytest.mark.parametrize(("allowed", "expected"), [(True, (12, 34, 0o664)), (False, (0, 0, 0o644))])
def test_the_owner_is_kept_or_else_the_new_group_gets_what_others_had(monkeypatch, allowed, expected):
    def refuse(*_):
        raise PermissionError

    write(path := Path("out"))
    os.chown(path, 12, 34)
    path.chmod(0o664)
    if not allowed:
        monkeypatch.setattr(os, "chown", refuse)
    write(path)
    assert (path.stat().st_uid, path.stat().st_gid, mode(path)) == expected


def test_a_link_stays_a_link_even_before_its_file_exists():
    Path("releases").mkdir()
    Path("latest").symlink_to("releases/1")
    for contents in (b"first", b"second"):
        write("latest", contents)
        assert Path("latest").is_symlink() and Path("releases/1").read_bytes() == contents


def test_a_pipe_gets_the_bytes_and_stays_a_pipe():
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write("pipe")
        assert reader.read() == b"new" and Path("pipe").is_fifo()


def test_of_several_files_none_appears_unless_all_do():
    write("a", b"old")
    with pytest.raises(KeyboardInterrupt), atomic_files() as create:
        for name in "ab":
            with create(Path(name)) as stream:
                stream.write(b"new")
        raise KeyboardInterrupt
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"a": b"old"}


def test_an_output_that_nothing_declared_is_still_kept_off_what_was_read():
    write("a", b"old")
    with guarded(), pytest.raises(UsageError, match="a is precious"):
        will_read([Path("a")], "is precious")
        write("a")
    assert Path("a").read_bytes() == b"old"
    write("a")
    assert Path("a").read_bytes() == b"new"


def test_the_cache_is_closed_but_a_users_own_file_in_it_is_left_alone():
    folder = Path("plans")
    folder.mkdir()
    old, own, new = folder / f"{'a' * 64}.ekm", folder / "notes.txt", folder / f"{'b' * 64}.ekm"
    old.touch()
    own.touch()
    with cache_file(new):
        assert [mode(each) for each in folder.glob(".*")] == [0o600]
    assert [mode(each) for each in (folder, old, new, own)] == [0o700, 0o600, 0o600, 0o644]
