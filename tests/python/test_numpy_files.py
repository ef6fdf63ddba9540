import base64
import io
import re

import numpy as np
import pytest
import scipy.sparse
import sparsa
from numpy.testing import assert_array_equal


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("format", ["csr", "csc", "coo", "bsr", "dia"])
def test_read_accepts_scipy_npz(format, compressed, tmp_path, S):
    S = S[:20, :30].tobsr((2, 3)) if format == "bsr" else S[:20, :30].asformat(format)
    scipy.sparse.save_npz(tmp_path / "a.npz", S, compressed)
    assert_array_equal(sparsa.read(tmp_path / "a.npz").to_dense(), S.toarray())


def test_scipy_loads_written_npz(S, tmp_path):
    A = sparsa.Matrix(S * 1j)
    for matrix, expected in [(A, S * 1j), (A.H, S.T * -1j), (A.to_coo().astype(bool), S != 0)]:
        sparsa.write(tmp_path / "a.npz", matrix)
        assert_array_equal(scipy.sparse.load_npz(tmp_path / "a.npz").toarray(), expected.toarray())


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", ">i2", "u2", "u4", "u8", "f4", ">f8", "c8", ">c16"])
def test_read_accepts_npy_of_any_dtype_and_order(dtype, tmp_path):
    dense = np.array([[1, 0, 100], [0, 3, 0]]).astype(dtype)
    for array in dense, np.asfortranarray(dense):
        np.save(tmp_path / "a.npy", array)
        assert_array_equal(sparsa.read(tmp_path / "a.npy").to_dense(), dense)
    np.save(tmp_path / "x.npy", dense[:1])
    assert_array_equal(sparsa.read_vector(tmp_path / "x.npy"), dense[0])


def test_numpy_loads_written_npy(S, tmp_path):
    sparsa.write(tmp_path / "x.npy", np.array([0.1, 9, 2], "f4")[::2])
    assert_array_equal(np.load(tmp_path / "x.npy"), np.array([0.1, 2], "f4"), strict=True)
    sparsa.write(tmp_path / "a.npy", S)
    assert_array_equal(np.load(tmp_path / "a.npy"), S.toarray())


def test_malformed_files_are_rejected_with_file_name(S, tmp_path):
    def assert_rejected(name, content, message):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(sparsa.FileError, match=f"{name}: .*{message}"):
            sparsa.read(tmp_path / name)

    def save_to_bytes(save, *arrays, **named_arrays):
        save(stream := io.BytesIO(), *arrays, **named_arrays)
        return stream.getvalue()

    valid_npy = save_to_bytes(np.save, np.ones(4))
    assert_rejected("truncated.npy", valid_npy[:-1], "ends after 31 of the 32 bytes")
    assert_rejected(
        "wrong_shape.npy", valid_npy.replace(b"(4,), }" + b" " * 14, b"(400000000000000,), }"), "ends after 32"
    )
    assert_rejected("objects.npy", save_to_bytes(np.save, np.array([None])), "no descr")
    assert_rejected("long.npy", save_to_bytes(np.save, np.ones(1, np.longdouble)), "is not supported")
    assert_rejected("cube.npy", save_to_bytes(np.save, np.ones((1, 1, 1))), "3 dimensions")
    assert_rejected("dense.npz", save_to_bytes(np.savez, x=np.ones(4)), r"lacks format\.npy")
    assert_rejected(
        "out_of_range.npz",
        save_to_bytes(np.savez, format="coo", shape=[2, 2], row=[2], col=[0], data=[1.0]),
        "row index 2",
    )
    corrupted = bytearray(save_to_bytes(scipy.sparse.save_npz, S, False))
    corrupted[corrupted.index(S.data.tobytes())] ^= 1
    assert_rejected("flipped.npz", corrupted, "CRC")


def test_html_repr_has_summary_and_image(S, device):
    html = sparsa.Matrix(S, device)._repr_html_()
    assert f"70 x 50, {S.nnz} entries" in html
    assert base64.b64decode(re.search('base64,([^"]*)', html)[1]).startswith(b"\x89PNG")


def test_half_precision_is_widened(tmp_path):
    np.save(tmp_path / "x.npy", np.array([1.5, -65504], ">f2"))
    np.testing.assert_array_equal(sparsa.read_vector(tmp_path / "x.npy"), np.float32([1.5, -65504]), strict=True)
