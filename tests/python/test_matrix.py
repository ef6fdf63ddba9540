import copy
import io
import pickle
import tarfile
import zipfile

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import sparsa
from numpy.testing import assert_array_equal


def test_matrix_is_unaffected_by_later_scipy_sort():
    S = scipy.sparse.csr_array(([1.0, 2.0, 4.0], [1, 0, 1], [0, 3]), shape=(1, 2))
    A = sparsa.Matrix(S)
    assert_array_equal(A.T @ [1.0], [2, 5])
    S.sum_duplicates()
    assert_array_equal(A.T @ [1.0], [2, 5])


@pytest.mark.parametrize("format", ["csr", "csc", "coo"])
def test_scipy_round_trip_preserves_format_and_values(device, S, format):
    S = S.asformat(format) * 1j
    A = sparsa.Matrix(S, device)
    assert A.to_scipy().format == A.format == format
    for result, expected in [(A, S), (A.H, S.conj().T), (A.to_csr(), S), (A.to_coo(), S)]:
        assert_array_equal(result.to_scipy().toarray(), expected.toarray())
    assert_array_equal(A.to_coo().rows, S.tocsr().tocoo().row)


def test_lists_narrow_indices_and_empty_arrays_are_accepted(device):
    A = sparsa.Matrix.from_csr([0, 1, 2], np.array([1, 0], "uint8"), [2, 3], shape=(2, 2), device=device)
    assert (A @ [1, 10]).tolist() == [20, 3]
    assert (sparsa.Matrix.from_coo([], [], [], shape=(2, 3), device=device) @ np.ones(3)).tolist() == [0, 0]


def test_invalid_index_arrays_are_rejected(device):
    for message, rows in [("row index 2", [2]), ("int32 or int64", [0.0]), ("2 dimensions", [[0]])]:
        with pytest.raises(sparsa.InvalidArgument, match=message):
            sparsa.Matrix.from_coo(rows, [0], shape=(2, 2), device=device)
    with pytest.raises(TypeError, match="from_csr"):
        sparsa.Matrix(np.eye(2))


def test_missing_device_is_rejected(S):
    with pytest.raises(sparsa.DeviceError):
        sparsa.Matrix(S, "cuda:99")
    with pytest.raises(ValueError, match="unknown device"):
        sparsa.Matrix(S, "gpu")
    assert sparsa.Matrix(S, sparsa.devices()[0]).device == "cpu"


def test_matrix_market_files_round_trip_with_scipy(device, S, tmp_path):
    scipy.io.mmwrite(tmp_path / "a.mtx", S)
    A = sparsa.read(tmp_path / "a.mtx", device)
    sparsa.write(tmp_path / "b.mtx.gz", A)
    assert_array_equal(scipy.io.mmread(tmp_path / "b.mtx.gz").toarray(), S.toarray())
    assert sparsa.read(tmp_path / "a.mtx", dtype="float32").dtype == "float32"
    sparsa.write(tmp_path / "x.mtx", np.array([0.1, 2]))
    assert sparsa.read_vector(tmp_path / "x.mtx").tolist() == [0.1, 2]
    with pytest.raises(OSError, match="No such file"):
        sparsa.read(tmp_path / "absent.mtx")


def make_scalar_mtx(value):
    return f"%%MatrixMarket matrix array real general\n1 1\n{value}\n".encode()


def write_archive(path, members):
    with tarfile.open(path, "w:gz") as tar:
        for name, value in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(make_scalar_mtx(value))
            tar.addfile(info, io.BytesIO(make_scalar_mtx(value)))
    return path


def test_read_selects_matrix_member_of_archive(tmp_path):
    path = tmp_path / "renamed.tar.gz"
    assert sparsa.read(write_archive(path, {"bus/bus_b.mtx": 1, "bus/bus.mtx": 2, "bus/bus_x.mtx": 3})).values[0] == 2
    assert sparsa.read(write_archive(path, {"README": 1, "._only.mtx": 2, "only.mtx": 3})).values[0] == 3
    with pytest.raises(sparsa.FileError, match=r"several files"):
        sparsa.read(write_archive(path, {"a.mtx": 1, "b.mtx": 2}))
    with pytest.raises(sparsa.FileError, match="holds no matrix"):
        sparsa.read(write_archive(path, {"README": 1}))
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("a.mtx", make_scalar_mtx(4))
    assert sparsa.read(tmp_path / "a.zip").values[0] == 4


@pytest.mark.parametrize("conversion", ["to_csr", "to_csc", "to_coo"])
def test_copy_and_pickle_preserve_matrix(S, device, conversion):
    A = getattr(sparsa.Matrix(S, device), conversion)().astype("float16")
    for other in copy.copy(A), copy.deepcopy(A), pickle.loads(pickle.dumps(A)):
        assert (other.format, other.dtype, other.device) == (A.format, A.dtype, A.device)
        assert (other.to_scipy() != A.to_scipy()).nnz == 0
        assert A.ids is None or list(other.ids) == list(A.ids)


def test_pickling_plan_raises_type_error(S):
    with pytest.raises(TypeError, match="a Plan cannot be pickled"):
        pickle.dumps(sparsa.plan(sparsa.Matrix(S)))


def test_version_1_pickles_load():
    stored = (
        b"csparsa._matrix\n_restored\n(csparsa._sources\nArrays\n(Vcsr\n(lI0\naI1\na(lI1\na(lF2.5\na(I1\nI2\ntNtR"
        b"Vfloat64\nVcpu\ntR."
    )
    assert pickle.loads(stored).to_dense().tolist() == [[0, 2.5]]
