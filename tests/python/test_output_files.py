"""The files that `write` produces, and the detection of corruption when they are read."""

import io
import os
import subprocess
import sys
import tarfile

import numpy as np
import pytest
import scipy.sparse
import sparsa


@pytest.mark.parametrize("name", ["x.csv", "x.tsv", "x.txt", "x.CSV.GZ"])
def test_vector_round_trips_through_text_table(tmp_path, name):
    for vector in np.array([0.1, -2, np.inf]), np.array([2**60 + 1]), np.array([1 + 2j, -3j]), np.empty(0):
        sparsa.write(tmp_path / name, vector)
        np.testing.assert_array_equal(sparsa.read_vector(tmp_path / name), vector, strict=True)
    sparsa.write(tmp_path / "ranks.csv", np.array([0.25, 0.75]))
    assert (tmp_path / "ranks.csv").read_text() == "0.25\n0.75\n"


def test_read_vector_accepts_pandas_and_r_output(tmp_path):
    def write_and_read(text):
        (tmp_path / "b.csv").write_text(text)
        return sparsa.read_vector(tmp_path / "b.csv").tolist()

    for text in "b\r\n1.5\r\n2", ",0\n0,1.5\n1,2\n", '"x"\n"1" 1.5\n"2" 2\n', '"";"x"\n"1";1,5\n"2";2\n', "#\n1.5\n2\n":
        assert write_and_read(text) == [1.5, 2]
    for text, message in {
        "NA\n1\n": "line 1",
        '""\n1\n': "line 1",
        "$5\n1\n": "line 1",
        '1\n""\n2\n': "line 2: the element is missing",
        "1,2\n": "follows",
    }.items():
        with pytest.raises(sparsa.FileError, match=message):
            write_and_read(text)


def test_unsupported_output_extension_is_rejected(tmp_path, S):
    for name in "a.xlsx", "a.tar.gz":
        with pytest.raises(sparsa.InvalidArgument, match="does not write"):
            sparsa.write(tmp_path / name, S)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("weights", "message"), [([0], "positive"), ([-1], "positive"), ([1, 1], "duplicate"), ([], "at least one edge")]
)
def test_metis_writer_rejects_invalid_graphs(tmp_path, weights, message):
    count = len(weights)
    A = sparsa.Matrix.from_coo([0] * count + [1] * count, [1] * count + [0] * count, weights * 2, shape=(2, 2))
    with pytest.raises(sparsa.InvalidArgument, match=message):
        sparsa.write(tmp_path / "g.graph", A)


@pytest.mark.parametrize("name", ["a.mtx.zst", "a.mtx.xz", "a.mtx.bz2", "a.mtx.gz", "a.npz"])
def test_bit_flip_never_yields_different_matrix(tmp_path, rng, name):
    S = scipy.sparse.random_array((60, 60), density=0.2, format="csr", rng=rng)
    sparsa.write(tmp_path / name, S)
    assert count_misreads(tmp_path / name, S, rng) == 0


@pytest.mark.parametrize("compressor", ["zstd", "xz"])
def test_bit_flip_in_archive_is_detected(tmp_path, rng, compressor):
    S = scipy.sparse.random_array((60, 60), density=0.2, format="csr", rng=rng)
    sparsa.write(tmp_path / "a.mtx", S)
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        archive.add(tmp_path / "a.mtx", "a/a.mtx")
        member = tarfile.TarInfo("a/a_b.mtx")
        member.size = 1 << 20
        archive.addfile(member, io.BytesIO(bytes(member.size)))
    (tmp_path / "a.tar").write_bytes(subprocess.check_output([compressor], input=packed.getvalue()))
    assert count_misreads(tmp_path / "a.tar", S, rng) == 0


def count_misreads(path, expected, rng):
    intact, misreads, rejections = path.read_bytes(), 0, 0
    assert (sparsa.read(path).to_scipy() != expected).nnz == 0
    for bit in rng.integers(8 * len(intact), size=100):
        corrupted = bytearray(intact)
        corrupted[bit // 8] ^= 1 << bit % 8
        path.write_bytes(corrupted)
        try:
            misreads += not np.array_equal(sparsa.read(path).to_dense(), expected.toarray())
        except sparsa.FileError:
            rejections += 1
    assert rejections > 50
    return misreads


@pytest.mark.parametrize("name", ["x.mtx.gz", "x.csv.zst"])
def test_constant_vector_is_not_rejected_as_decompression_bomb(tmp_path, name):
    """The text is 57 MB. Under a 1 GiB memory limit, other text may expand by only 32 MiB."""
    sparsa.write(tmp_path / name, np.full(3_000_000, 1 / 3))
    program = f"""if True:
        import resource, sparsa
        resource.setrlimit(resource.RLIMIT_RSS, (1 << 30, 1 << 30))
        print(sparsa.read_vector({str(tmp_path / name)!r}).sum().round())"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "1000000.0\n"


def test_write_follows_symbolic_and_hard_links(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "link.npy").symlink_to("data/x.npy")
    sparsa.write(tmp_path / "link.npy", [1.0, 2.0])
    assert (tmp_path / "link.npy").is_symlink()
    os.link(tmp_path / "data/x.npy", tmp_path / "hard.npy")
    sparsa.write(tmp_path / "link.npy", [3.0])
    assert (tmp_path / "hard.npy").read_bytes() == (tmp_path / "data/x.npy").read_bytes()
    assert np.load(tmp_path / "hard.npy").tolist() == [3]
    assert os.listdir(tmp_path / "data") == ["x.npy"]
    (tmp_path / "loop.npy").symlink_to("loop.npy")
    with pytest.raises(sparsa.FileError, match="symbolic links"):
        sparsa.write(tmp_path / "loop.npy", [1.0])


@pytest.mark.skipif(os.geteuid() != 0, reason="changing a file's owner requires root")
@pytest.mark.parametrize("writer_uid", [0, 54321])
def test_overwritten_file_keeps_owner_and_mode(tmp_path, monkeypatch, writer_uid):
    monkeypatch.chdir(tmp_path)
    tmp_path.chmod(0o777)
    sparsa.write("x.csv", [1.0, 2.0])
    os.chown("x.csv", 12345, 23456)
    os.chmod("x.csv", 0o646)
    program = f"import os, sparsa; os.setuid({writer_uid}); sparsa.write('x.csv', [3.0])"
    subprocess.check_call([sys.executable, "-c", program])
    status = os.stat("x.csv")
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (12345, 23456, 0o646)
    assert (os.listdir(), sparsa.read_vector("x.csv").tolist()) == (["x.csv"], [3])
