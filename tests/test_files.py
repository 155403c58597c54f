import errno
import gzip
import io
import json
import os
import random
import signal
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import Mock

import pytest

from headspan.errors import FileError, UsageError
from headspan.files import (
    OverlongLine,
    check_not_input,
    check_output_directory,
    check_writable,
    find_files,
    open_output,
    read_bytes,
    read_lines,
    reading,
    scan_lines,
    write_text,
)


def test_find_files_expands_directories_globs_and_literal_brackets(tmp_path):
    directory = tmp_path / "bank [v2]"
    for name in ("b.mrg", "a/c.mrg", ".hidden", ".git/config"):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()
    assert find_files(directory) == [str(directory / "a/c.mrg"), str(directory / "b.mrg")]
    assert find_files([f"{tmp_path}/*/b.*", "-"]) == [str(directory / "b.mrg"), "-"]


@pytest.mark.parametrize(("name", "message"), [("gone", "no such file"), ("*.mrg", "no such file"), ("", "no files")])
def test_source_without_files_is_rejected(tmp_path, name, message):
    with pytest.raises(FileError, match=message):
        find_files(tmp_path / name)


def test_gzip_round_trip(tmp_path):
    write_text(tmp_path / "a.gz", "é\nb\n")
    assert gzip.decompress((tmp_path / "a.gz").read_bytes()) == "é\nb\n".encode()
    assert list(read_lines(tmp_path / "a.gz")) == ["é\n", "b\n"]


@pytest.mark.parametrize("content", [b"plain", gzip.compress(b"text\n" * 100, mtime=0)[:-12]])
def test_corrupt_gzip_is_rejected(tmp_path, content):
    (tmp_path / "a.gz").write_bytes(content)
    with pytest.raises(FileError, match=r"a\.gz: can't be read"):
        list(read_lines(tmp_path / "a.gz"))


@pytest.mark.parametrize("good_lines", [0, 3, 5000])
def test_decode_error_reports_the_line(tmp_path, good_lines):
    (tmp_path / "a").write_bytes(b"a good line\n" * good_lines + b"caf\xe9 au lait\n")
    with pytest.raises(FileError, match=f"line {good_lines + 1}: this is not utf-8 text.*--encoding"):
        list(read_lines(tmp_path / "a"))


def test_utf16_without_byte_order_mark_is_rejected(tmp_path):
    (tmp_path / "a").write_bytes("(NN a)\n".encode("utf-16-le"))
    with pytest.raises(FileError, match="--encoding"):
        list(read_lines(tmp_path / "a"))


def test_unknown_encoding():
    with pytest.raises(UsageError, match="no text encoding named 'klingon'"):
        list(read_lines(__file__, "klingon"))


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def write_and_fail():
        with open_output(tmp_path / "out") as stream:
            stream.write("new")
            raise OSError(28, "No space left on device")

    write_text(tmp_path / "out", "old")
    with pytest.raises(FileError, match="out: can't be written: No space left"):
        write_and_fail()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_standard_output_reports_a_full_disk(monkeypatch):
    class FullDiskStream(io.StringIO):
        def flush(self):
            raise OSError(28, "No space left on device")

    monkeypatch.setattr("sys.stdout", FullDiskStream())
    with pytest.raises(FileError, match="standard output: can't be written: No space left"):
        write_text("-", "text")


def test_links_and_pipes_are_written_through_and_not_replaced(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    write_text(tmp_path / "link", "text")
    assert (tmp_path / "real").read_text() == "text"

    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_text(tmp_path / "pipe", "text")
    assert os.read(reader, 10) == b"text"
    assert Path(tmp_path / "pipe").is_fifo()
    os.close(reader)


def test_linked_file_is_listed_once_by_its_real_path(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/real").touch()
    for name, target in {"alias": "sub/real", "folder": "sub", "sub/up": "..", "self": "."}.items():
        (tmp_path / name).symlink_to(target)
    assert find_files(tmp_path) == find_files(tmp_path / "*") == [str(tmp_path / "sub/real")]


def test_external_link_is_followed_and_office_lock_file_is_skipped(tmp_path):
    for name in "in/~$essay.docx", "elsewhere/a":
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    (tmp_path / "in/link").symlink_to("../elsewhere")
    assert find_files(tmp_path / "in") == [str(tmp_path / "in/link/a")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_byte_order_mark_selects_the_encoding_and_is_stripped(tmp_path, encoding):
    (tmp_path / "a").write_bytes("\ufeffcafé\r\n".encode(encoding) * 2)
    assert list(read_lines(tmp_path / "a")) == ["café\n"] * 2


def test_utf32_is_read_when_it_is_named(tmp_path):
    (tmp_path / "a").write_text("café", "utf-32")
    assert list(read_lines(tmp_path / "a", "utf-32")) == ["café"]


@pytest.mark.parametrize("chunk", [1, 2, 3, 5])
def test_lines_do_not_depend_on_where_chunks_end(tmp_path, monkeypatch, chunk):
    monkeypatch.setattr(reading, "_CHUNK_SIZE", chunk)
    lines = ["é\r\n", "\r", "图\fb\u2028\n", "\r\n", "c\r"]
    (tmp_path / "a").write_bytes("".join(lines).encode())
    assert list(scan_lines(tmp_path / "a", raw=True)) == lines


@pytest.mark.parametrize("content", [b"%PDF-1.4\n1 0 obj\n", b"{\\rtf1 It rains.}", random.Random(0).randbytes(300)])
def test_binary_file_is_rejected_before_the_first_line(tmp_path, content):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(FileError, match=r"a, line 1: this is .*not"):
        next(scan_lines(tmp_path / "a", raw=True))


def test_overlong_line_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_LINE_LENGTH", 10)
    (tmp_path / "a").write_text(f"first\n{'x' * 99}\nlast")
    first, long, last = scan_lines(tmp_path / "a")
    assert [first, last] == ["first\n", "last"]
    assert isinstance(long, OverlongLine)
    with pytest.raises(FileError, match="line 2: this line has 100 characters, and the limit is 10"):
        list(read_lines(tmp_path / "a"))


def test_excessive_compression_ratio_is_rejected_before_the_first_line(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"It rains.\n" * 100_000) * 101)
    with pytest.raises(FileError, match="unpacks to over 100 times its size"):
        next(read_lines(tmp_path / "a.gz"))


def test_gzip_data_before_corruption_is_read(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"first\n") + gzip.compress(b"second\n")[:12])
    assert next(read_lines(tmp_path / "a.gz")) == "first\n"


def test_read_bytes_enforces_the_size_limit(tmp_path):
    (tmp_path / "a").write_bytes(bytes(1_000_001))
    with pytest.raises(FileError, match="the limit for this kind of file is 1 MB"):
        read_bytes(tmp_path / "a", 1_000_000)


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_permissions_are_preserved_and_temporary_file_is_private(tmp_path, mode):
    (out := tmp_path / "out").touch()
    out.chmod(mode)
    with open_output(out):
        assert [file.stat().st_mode & 0o777 for file in tmp_path.glob(".*.partial")] == [0o600]
    assert out.stat().st_mode & 0o777 == mode


@pytest.mark.skipif(not hasattr(os, "chown"), reason="needs POSIX permissions")
def test_a_new_file_and_its_temporary_file_follow_the_umask(tmp_path):
    previous_umask = os.umask(0o027)
    try:
        with open_output(tmp_path / "out"):
            assert [file.stat().st_mode & 0o777 for file in tmp_path.iterdir()] == [0o640]
    finally:
        os.umask(previous_umask)
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o640


@pytest.mark.skipif(getattr(os, "geteuid", lambda: 1)() != 0, reason="only root can give a file to any group")
def test_another_group_does_not_inherit_the_old_groups_access(tmp_path, monkeypatch):
    (out := tmp_path / "out").touch(0o640)
    os.chown(out, -1, os.getegid() + 1)
    monkeypatch.setattr(os, "chown", Mock(side_effect=PermissionError))
    write_text(out, "new")
    assert out.stat().st_mode & 0o777 == 0o600


def test_a_name_of_the_maximum_length_can_be_written(tmp_path):
    write_text(out := tmp_path / ("\xe9" * 127), "text")
    assert out.read_text() == "text"


@pytest.mark.parametrize(
    ("name", "message"),
    [("missing/out", "No such file"), ("file/out", "Not a directory"), (".", "names a directory"), ("x" * 300, "long")],
)
def test_check_writable_finds_a_bad_path(tmp_path, name, message):
    (tmp_path / "file").touch()
    check_writable(tmp_path / "new")
    with pytest.raises(FileError, match=message):
        check_writable(tmp_path / name)
    assert [file.name for file in tmp_path.iterdir()] == ["file"]


def test_check_writable_finds_a_file_that_another_program_has_locked(tmp_path, monkeypatch):
    (out := tmp_path / "out.xlsx").touch()
    monkeypatch.setattr(Path, "open", Mock(side_effect=PermissionError))
    with pytest.raises(FileError, match="close any program that has it open"):
        check_writable(out)


@pytest.mark.skipif(not hasattr(os, "geteuid"), reason="needs POSIX permissions")
def test_check_writable_finds_another_users_file_in_a_sticky_directory(tmp_path, monkeypatch):
    (out := tmp_path / "out").touch()
    monkeypatch.setattr(os, "geteuid", lambda: out.stat().st_uid + 1)
    check_writable(out)
    tmp_path.chmod(0o1777)
    with pytest.raises(FileError, match="belongs to another user"):
        check_writable(out)


def test_the_result_is_kept_if_the_rename_fails(tmp_path, monkeypatch):
    (out := tmp_path / "out.tok.txt").write_text("old")
    monkeypatch.setattr(Path, "replace", Mock(side_effect=OSError(errno.EBUSY, "Device or resource busy")))
    for number in 1, 2:
        with pytest.raises(FileError, match=rf"resource busy; the result is in .*out\.unsaved-{number}\.tok\.txt$"):
            write_text(out, f"new {number}")
    assert [file.read_text() for file in sorted(tmp_path.iterdir())] == ["old", "new 1", "new 2"]


SIGNAL_SCRIPT = """
import os, signal, sys
from headspan.reports import write_table

def generate_rows():
    yield ["private"]
    if os.fork() == 0:
        signal.raise_signal(signal.SIGTERM)
    os.wait()
    print(len(os.listdir()), flush=True)
    signal.raise_signal(signal.SIGHUP)
    signal.raise_signal(signal.SIGTERM)

signal.signal(signal.SIGHUP, getattr(signal, sys.argv[2]))
write_table(sys.argv[1], ["text"], generate_rows())
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("name", "hangup_handler", "temporary_count", "expected_signal"),
    [("out.csv", "SIG_DFL", 1, "SIGHUP"), ("out.xlsx", "SIG_IGN", 2, "SIGTERM")],
)
def test_a_signal_leaves_no_temporary_file(tmp_path, name, hangup_handler, temporary_count, expected_signal):
    (tmp_path / name).write_text("old")
    command, environment = [sys.executable, "-c", SIGNAL_SCRIPT, name, hangup_handler], {"TMPDIR": str(tmp_path)}
    result = subprocess.run(command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True)
    assert result.stdout == f"{1 + temporary_count}\n"  # the child's signal deleted nothing
    assert result.returncode == -getattr(signal, expected_signal)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_signal_handlers_are_restored(tmp_path):
    handler = signal.getsignal(signal.SIGTERM)
    write_text(tmp_path / "out", "text")
    assert signal.getsignal(signal.SIGTERM) == handler


def test_a_read_only_file_is_not_replaced(tmp_path):
    (out := tmp_path / "out").write_text("old")
    out.chmod(0o444)
    with pytest.raises(FileError, match="read-only"):
        write_text(out, "new")
    assert out.read_text() == "old"


def test_the_file_on_standard_input_is_an_input(tmp_path, monkeypatch):
    (file := tmp_path / "a").touch()
    with file.open() as stream:
        monkeypatch.setattr("sys.stdin", stream)
        with pytest.raises(FileError, match="among the input files"):
            check_not_input(file, "-")


def test_standard_output_escapes_control_characters_as_json_does(capsys):
    write_text("-", '"a\x1b[2J\x9b"\n')
    out = capsys.readouterr().out
    assert out == '"a\\u001b[2J\\u009b"\n'
    assert json.loads(out) == "a\x1b[2J\x9b"


@pytest.mark.parametrize(
    ("names", "overwrite", "message"),
    [
        ([], False, None),
        ([".lock", "partial"], False, None),
        (["marker", "notes"], True, None),
        (["marker"], False, "it contains a previous model; --overwrite replaces it"),
        (["notes", "partial"], True, "it contains files of no model, such as notes"),
        (["marker", "conflict"], True, "it contains files of no model, such as conflict"),
    ],
)
def test_check_output_directory(tmp_path, names, overwrite, message):
    for name in names:
        (tmp_path / name).touch()
    with pytest.raises(UsageError, match=message) if message else nullcontext():
        check_output_directory(
            tmp_path, "model", "marker", overwrite=overwrite, partial_files=["partial"], conflicting_files=["conflict"]
        )
