"""Reading matrices from a pipe."""

import gzip
import os
import signal
import subprocess
import tarfile

import pytest
import sparsa


@pytest.fixture
def read_from_pipe(tmp_path):
    """Returns a function that reads a matrix from a shell command's standard output."""

    def read_stdout(command):
        with subprocess.Popen(command, shell=True, cwd=tmp_path, stdout=subprocess.PIPE) as writer:
            try:
                return sparsa.read(f"/dev/fd/{writer.stdout.fileno()}")
            finally:
                writer.kill()

    return read_stdout


@pytest.fixture
def set_alarm():
    previous_handler = signal.getsignal(signal.SIGALRM)

    def start_timer(handler):
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, 0.1)

    yield start_timer
    signal.signal(signal.SIGALRM, previous_handler)


def test_read_resumes_after_signal(read_from_pipe, set_alarm, tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"0 1\n"))
    set_alarm(lambda *_: None)
    assert read_from_pipe("cat a.gz; sleep 0.3; cat a.gz").nnz == 2


@pytest.mark.parametrize("line_count", [1, 100_000])
def test_keyboard_interrupt_stops_blocked_read(read_from_pipe, set_alarm, line_count):
    set_alarm(signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        read_from_pipe(f"yes 0 1 | head -n {line_count}; exec sleep 60")


def test_archive_from_pipe_requires_conventional_member_name(read_from_pipe, S, tmp_path):
    os.mkdir(tmp_path / "a")
    sparsa.write(tmp_path / "a/a.mtx", S)
    for name, member in ("named.tgz", "a/a.mtx"), ("other.tgz", "b.mtx"):
        with tarfile.open(tmp_path / name, "w:gz") as archive:
            archive.add(tmp_path / "a/a.mtx", member)
    assert read_from_pipe("cat named.tgz").nnz == S.nnz
    with pytest.raises(sparsa.FileError, match="cannot come from a pipe"):
        read_from_pipe("cat other.tgz")
