"""Oversized headers, decompression bombs and unbounded traced functions, run in one process limited to 1 GiB."""

import bz2
import gzip
import io
import json
import lzma
import os
import struct
import subprocess
import sys
import tarfile
import zipfile
import zlib

import numpy as np
import pytest

MIB, HUGE = 1 << 20, 1 << 40
COORDINATE_HEADER = b"%%MatrixMarket matrix coordinate real general\n"
ARRAY_HEADER = b"%%MatrixMarket matrix array real general\n"
SMALL_MTX = COORDINATE_HEADER + b"1 1 1\n1 1 1\n"
NOISE = np.random.default_rng(1).bytes(2 * MIB).hex().encode()
BOMB_MESSAGE = "expands over 100-fold"

LIMITED_EVALUATOR = """
import functools, json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
import sparsa
def apply_repeatedly(step, times, x):
    return functools.reduce(lambda y, _: step(y), range(times), x)
def map_repeatedly(step, times):
    return sparsa.map(lambda x: apply_repeatedly(step, times, x), [1.0])[0]
def sum_tree(x, depth):
    return x if depth == 0 else sum_tree(x, depth - 1) + sum_tree(x, depth - 1)
for line in sys.stdin:
    try:
        print(json.dumps(repr(eval(line))), flush=True)
    except sparsa.Error as error:
        print(json.dumps(f"{type(error).__name__}: {error}"), flush=True)
"""


@pytest.fixture(scope="module")
def evaluate_limited():
    """Yields a function that evaluates an expression in the limited process and returns its repr or error message."""
    # Each thread's stack and heap count toward RLIMIT_AS.
    environment = os.environ | {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}
    command = ["timeout", "300", sys.executable, "-c", LIMITED_EVALUATOR]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment) as child:

        def evaluate(expression):
            print(expression, file=child.stdin, flush=True)
            return json.loads(child.stdout.readline() or '"the process has died"')

        yield evaluate


def compress_zstd(content):
    """Returns a Zstandard frame of raw blocks, with a 4-byte RLE block wherever one byte repeats."""
    frame = b"\x28\xb5\x2f\xfd\0\x38"
    for start in range(0, len(content), 1 << 17):
        block = content[start : start + (1 << 17)]
        is_run = block == block[:1] * len(block)
        frame += (len(block) << 3 | is_run << 1).to_bytes(3, "little") + (block[:1] if is_run else block)
    return frame + b"\1\0\0"


def compress_xz(content):
    return lzma.compress(content, preset=0)


def make_bomb(compress, prefix, filler):
    """Returns concatenated streams that decompress to `prefix` followed by 4 GiB of `filler`."""
    return compress(prefix) + compress(filler * (MIB // len(filler))) * 4096


def make_npy_header(shape, code="<f8"):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": code, "fortran_order": False, "shape": shape})
    return file.getvalue()


def make_npz(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            with archive.open(f"{name}.npy", "w") as member:
                member.write(content) if isinstance(content, bytes) else np.save(member, content)
    return file.getvalue()


def make_zip_bomb(name, prefix):
    """Returns a deflated ZIP member that holds `prefix` followed by 4 GiB of zeros."""
    deflater = zlib.compressobj(wbits=-15)
    first, zeros = (deflater.compress(part) + deflater.flush(zlib.Z_FULL_FLUSH) for part in (prefix, bytes(MIB)))
    return struct.pack("<4s3H16x2H", b"PK\3\4", 20, 8, 8, len(name), 0) + name + first + zeros * 4096


def make_tar_header(name, size=0):
    header = tarfile.TarInfo(name)
    header.size = size
    return header.tobuf()


def make_xz_with_4_gib_window():
    file = bytearray(compress_xz(SMALL_MTX))
    file[16] = 40
    file[20:24] = struct.pack("<I", zlib.crc32(file[12:20]))
    return file


SINGLE_ENTRY = {"row": [0], "col": [0], "format": np.array(b"coo"), "data": [1.0]}
FILES = {
    "entries.mtx": (lambda: COORDINATE_HEADER + b"9 9 %d\n1 1 1\n" % HUGE, "ends after 1 entries"),
    "array.mtx": (lambda: ARRAY_HEADER + b"%d 1000\n1\n" % HUGE, "ends after 1 entries"),
    "overflow.mtx": (lambda: ARRAY_HEADER + b"%d %d\n1\n" % (HUGE, HUGE), "too large"),
    "edges.graph": (lambda: b"%d %d\n2\n1\n" % (HUGE, HUGE), f"declares {HUGE} vertices"),
    "constraints.graph": (lambda: b"2 1 10 %d\n1 2\n" % HUGE, "size or weight is missing"),
    "shape.npy": (lambda: make_npy_header((HUGE,)) + bytes(8), "the data ends after 8 of"),
    "overflow.npy": (lambda: make_npy_header((HUGE, HUGE)), "too large"),
    "header.npy": (lambda: b"\x93NUMPY\2\0\xff\xff\xff\xff", "may have at most 10000"),
    "data.npz": (lambda: make_npz(**SINGLE_ENTRY | {"data": make_npy_header((HUGE,))}), "the data ends after 0 of"),
    "rows.npz": (
        lambda: make_npz(format=np.array(b"csr"), shape=[HUGE, 1], indptr=[0, 1], indices=[0], data=[1.0]),
        "offsets must have",
    ),
    "duplicate_member.npz": (lambda: make_npz(**SINGLE_ENTRY, **{"a/row": [0]}), "holds row.npy twice"),
    "fields.csv": (lambda: b"1," * 70000, "over 65536 fields"),
    # Valid files with huge shapes, which must be read without allocating per row.
    "huge_shape.mtx": (
        lambda: COORDINATE_HEADER + b"%d %d 1\n1 1 1\n" % (HUGE, HUGE),
        f"coo, {HUGE} x {HUGE}, 1 entries",
    ),
    "huge_shape.txt": (lambda: b"%d 0\n" % (HUGE - 1), f"coo, {HUGE} x {HUGE}, 1 entries"),
    "huge_shape.graph": (lambda: b"%d 1\n2\n1\n" % HUGE, f"coo, {HUGE} x {HUGE}, 2 entries"),
    "huge_shape.npy": (lambda: make_npy_header((HUGE, 0)), f"coo, {HUGE} x 0, 0 entries"),
    "huge_shape.npz": (lambda: make_npz(**SINGLE_ENTRY, shape=[HUGE, HUGE]), f"coo, {HUGE} x {HUGE}, 1 entries"),
    "comments.mtx.gz": (lambda: make_bomb(gzip.compress, COORDINATE_HEADER, b"%\n"), BOMB_MESSAGE),
    "blanks.mtx.bz2": (lambda: make_bomb(bz2.compress, SMALL_MTX, b"\n"), BOMB_MESSAGE),
    "padded.mtx.xz": (
        lambda: make_bomb(compress_xz, ARRAY_HEADER + b"%%%s\n%d 1\n" % (NOISE, HUGE), b"0\n"),
        BOMB_MESSAGE,
    ),
    "values.mtx.xz": (lambda: make_bomb(compress_xz, ARRAY_HEADER + b"%d 1\n" % HUGE, b"0\n"), BOMB_MESSAGE),
    "line.txt.zst": (lambda: make_bomb(compress_zstd, b"1", b"1"), BOMB_MESSAGE),
    "edges.txt.gz": (lambda: make_bomb(gzip.compress, b"", b"0 0\n"), BOMB_MESSAGE),
    "neighbors.graph.xz": (lambda: make_bomb(compress_xz, b"2 1\n", b"1 "), BOMB_MESSAGE),
    "zeros.npy.zst": (lambda: make_bomb(compress_zstd, make_npy_header((1 << 29,)), b"\0"), BOMB_MESSAGE),
    "trailing.npy.gz": (lambda: make_bomb(gzip.compress, make_npy_header((1,)), b"\0"), BOMB_MESSAGE),
    "zeros.npz": (lambda: make_zip_bomb(b"data.npy", make_npy_header((1 << 29,))), BOMB_MESSAGE),
    "skipped.zip": (lambda: make_zip_bomb(b"README", b""), BOMB_MESSAGE),
    "skipped.tar.zst": (lambda: make_bomb(compress_zstd, make_tar_header("README", 1 << 32), b"\0"), BOMB_MESSAGE),
    "gap.zip.zst": (lambda: make_bomb(compress_zstd, make_npz(a=[1]).partition(b"PK\1\2")[0], b"\0"), BOMB_MESSAGE),
    "padding.xz.gz": (lambda: make_bomb(gzip.compress, compress_xz(SMALL_MTX), b"\0"), BOMB_MESSAGE),
    "members.tar.gz": (lambda: gzip.compress(make_tar_header("a") * 1000) * 11, "over 10000 members"),
    "name.tar": (lambda: make_tar_header("a/" * 1000), "name has over 1024 bytes"),
    "nested.gz.gz": (lambda: gzip.compress(gzip.compress(SMALL_MTX)), "nested archive"),
    "nested.xz.xz": (lambda: compress_xz(compress_xz(SMALL_MTX)), "nested archive"),
    "nested.tar": (
        lambda: make_tar_header("a.zip", 512) + make_npz(**SINGLE_ENTRY)[:512] + bytes(1024),
        "nested archive",
    ),
    "empty.mtx.xz": (lambda: compress_xz(b""), "the file is empty"),
    "short.mtx.xz": (lambda: compress_xz(SMALL_MTX)[:20], "cannot read"),
    "window.mtx.xz": (make_xz_with_4_gib_window, "decoder requires more memory"),
    "window.mtx.zst": (lambda: compress_zstd(SMALL_MTX).replace(b"\x38", b"\xa8", 1), "too much memory"),
}


@pytest.mark.parametrize("name", FILES)
def test_read_stays_within_memory_limit(evaluate_limited, tmp_path, name):
    make_content, expected = FILES[name]
    (tmp_path / name).write_bytes(make_content())
    assert expected in evaluate_limited(f"sparsa.read({str(tmp_path / name)!r})")


def test_huge_sparse_vector_is_not_densified(evaluate_limited, tmp_path):
    (tmp_path / "x.mtx").write_bytes(COORDINATE_HEADER + b"1000000000 1 1\n1 1 1\n")
    assert "read it as a matrix" in evaluate_limited(f"sparsa.read_vector({str(tmp_path / 'x.mtx')!r})")


def test_decompression_bomb_from_pipe_is_rejected(evaluate_limited, tmp_path):
    (tmp_path / "a.gz").write_bytes(FILES["comments.mtx.gz"][0]())
    os.mkfifo(tmp_path / "pipe")
    with subprocess.Popen(["cp", "a.gz", "pipe"], cwd=tmp_path):
        assert BOMB_MESSAGE in evaluate_limited(f"sparsa.read({str(tmp_path / 'pipe')!r})")


def test_highly_compressed_valid_files_are_accepted(evaluate_limited, tmp_path):
    def write_and_read(name, content):
        (tmp_path / name).write_bytes(content)
        return evaluate_limited(f"sparsa.read({str(tmp_path / name)!r})")

    assert "0 entries" in write_and_read(
        "zeros.npy.zst", compress_zstd(make_npy_header((12 * MIB,))) + compress_zstd(bytes(MIB)) * 96
    )
    ones = ARRAY_HEADER + b"%d 1\n" % MIB + b"1.0000000000000000e+00\n" * MIB
    assert f"{MIB} entries" in write_and_read(
        "ones.tar.xz", compress_xz(make_tar_header("ONES.MTX", len(ones)) + ones + bytes(2048))
    )
    assert f"{6 * MIB} entries" in write_and_read("repeats.txt.gz", gzip.compress(b"0 1\n" * MIB) * 6)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("map_repeatedly(abs, 10**9)", "nested more than 2000 deep"),
        ("map_repeatedly(abs, 1500)", "at most 1000 steps"),
        ("map_repeatedly(lambda x: x + x, 500) == 2.0**500", "True"),
        ("sparsa.map(lambda x: sum_tree(x, 60), [1.0])", "more than 100000 steps"),
        ("sparsa.blocks.Traced(lambda a, x: [sum_tree(x[0], 60)], 1, 1)", "more than 100000 steps"),
        (
            "sparsa.blocks.Traced(lambda a, x: [apply_repeatedly(lambda y: y + y * a[0], 60, x[0])], 1, 1)",
            "at most 16777216 terms",
        ),
    ],
)
def test_traced_function_size_is_limited(evaluate_limited, expression, expected):
    assert expected in evaluate_limited(expression)
