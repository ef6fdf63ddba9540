"""Writes a seed corpus for each fuzz target, and a fuzzer dictionary: python3 seeds.py OUTPUT_DIRECTORY."""

import bz2
import gzip
import io
import lzma
import struct
import sys
import tarfile
import zipfile
from pathlib import Path

MTX = [
    b"matrix coordinate real general\n% comment\n3 4 3\n1 1 1.5\n3 4 -2e3\n2 2 +1D2\n",
    b"matrix coordinate pattern symmetric\r\n3 3 3\r\n2 1\r\n1 3\r\n3 3\r\n",
    b"matrix coordinate complex hermitian\n2 2 2\n1 1 1 0\n2 1 inf nan\n",
    b"matrix coordinate integer skew-symmetric\n1099511627776 1099511627776 1\n4294967297 1 7\n",
    b"matrix array real skew-symmetric\n3 3\n1\n2\n3\n",
    b"matrix array integer general\n2 1\n1\n2",
    b"vector coordinate double general\n5 2\n1 1\n4 2\n",
]
EDGES = [
    b"# comment\n0 1\n1 2\n2 0\n1 0\n",
    b'\xef\xbb\xbfid,source,target,weight\r\n1,"0",1,0.5\r\n,,,\r\n2,1,2,1e3\r\n',
    b"A title of 2020\nfrom;to;w\n0;1;0,5\n1;0;0,5\n",
    b"# sparsa: 3 x 4 int64\n0 3 7\n2 1 -1 // comment\n",
    b"node 1\tnode 2\n4294967296\t1\n",
    b'"from" "to"\n"1" 5 7\n"2 \\"" 7 2\n',
    b"5 7 {}\n7 2 {'a': [1], 'weight': np.float64(2.5)}\n",
    b"Source,Target,Type,Label\n0,1,Undirected,#a\n",
    b"% sym positive\n% 2 3 3\n2 1\n3 2 4 100\n",
    b",0\n0,1.5\n1,2\n",
]
DIMACS = [b"c road\np sp 3 2\nn 1 s\na 1 2 40\na 2 3 7.5\n", b"p edge 3 2\ne 1 2\n2 3\n"]
METIS = [
    b"% comment\n4 2\n2\n1 3\n2\n\n",
    b"2 1 111 2\n1 1 1 2 5\n1 2 2 1 5\n",
    b"1099511627776 1 1\r\n2 3\r\n1 3\r\n",
]
DICTIONARY_TOKENS = (
    "2147483647 2147483648 4294967296 9223372036854775807 -9223372036854775808 16777216 1e400 #N/A True False @@"
)


def make_npy(code: str, shape: tuple[int, ...], content: bytes, fortran: bool = False) -> bytes:
    header = repr({"descr": code, "fortran_order": fortran, "shape": shape}).encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + content


def make_int32_npy(*values: int, shape: tuple[int, ...] = ()) -> bytes:
    return make_npy("<i4", shape or (len(values),), struct.pack(f"<{len(values)}i", *values))


def make_npz_members(format: bytes, **arrays: bytes) -> dict[str, bytes]:
    arrays |= {"format": make_npy("|S3", (), format), "shape": make_npy("<i8", (2,), struct.pack("<2q", 2, 4))}
    return {f"{name}.npy": content for name, content in arrays.items()}


NPY = [
    make_npy("<f8", (2, 2), struct.pack("<4d", 1, 0, 2, 3)),
    make_npy(">c8", (1, 2), struct.pack(">4f", 1, 0, 2, 3), fortran=True),
    make_npy("<i8", (1099511627776, 0), b""),
    *(make_npy(code, (2,), bytes(range(2 * int(code[2])))) for code in ["|b1", "<u2", ">u4", "<u8", "|i1", "<f2"]),
]
NPZ = [
    make_npz_members(
        b"csr",
        indptr=make_int32_npy(0, 1, 2),
        indices=make_int32_npy(3, 0),
        data=make_npy("<f4", (2,), bytes(range(8))),
    ),
    make_npz_members(
        b"csc", indptr=make_int32_npy(0, 1, 1, 2, 2), indices=make_int32_npy(1, 0), data=make_npy("|b1", (2,), b"\1\1")
    ),
    make_npz_members(b"coo", row=make_int32_npy(1, 0), col=make_int32_npy(2, 3), data=make_int32_npy(5, 6)),
    make_npz_members(b"coo", coords=make_int32_npy(1, 0, 2, 3, shape=(2, 2)), data=make_int32_npy(5, 6)),
    make_npz_members(
        b"bsr", indptr=make_int32_npy(0, 1), indices=make_int32_npy(1), data=make_int32_npy(1, 2, 3, 4, shape=(1, 2, 2))
    ),
    make_npz_members(b"dia", offsets=make_int32_npy(-1, 1), data=make_int32_npy(1, 2, 0, 4, shape=(2, 2))),
]


def make_zip(members: dict[str, bytes], method: int) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return file.getvalue()


def make_tar(members: dict[str, bytes]) -> bytes:
    headers = [tarfile.TarInfo(name) for name in members]
    for header in headers:
        header.size = len(members[header.name])
    return b"".join(header.tobuf() + members[header.name] + bytes(-header.size % 512) for header in headers)


def make_zstd(content: bytes) -> bytes:
    """Returns a Zstandard frame with one raw block."""
    return b"\x28\xb5\x2f\xfd\0\x10" + (len(content) << 3 | 1).to_bytes(3, "little") + content


def make_packed_variants(content: bytes) -> list[bytes]:
    members = {"README": b"text", "a/b": content}
    zips = [make_zip(members, method) for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)]
    compressed = [gzip.compress(content, mtime=0), bz2.compress(content, 1), lzma.compress(content, preset=0)]
    return [*zips, *compressed, make_zstd(content), make_tar(members), make_zstd(make_tar({"a/a.mtx": content}))]


def main(output_directory: Path) -> None:
    uncompressed = {
        "mtx": [b"%%MatrixMarket " + text for text in MTX],
        "edges": EDGES,
        "metis": METIS,
        "dimacs": DIMACS,
        "npy": NPY,
    }
    seeds = {target: files + make_packed_variants(files[0]) for target, files in uncompressed.items()}
    # read_fuzzer.cpp builds a ZIP archive from these "@@name" sections.
    seeds["npz"] = [b"".join(b"@@%s\n%s" % (name.encode(), data) for name, data in members.items()) for members in NPZ]
    seeds["npz"] += [make_zip(NPZ[0], method) for method in (zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)]
    for target, files in seeds.items():
        (output_directory / target).mkdir(parents=True, exist_ok=True)
        for i, content in enumerate(files):
            (output_directory / target / str(i)).write_bytes(content)
    (output_directory / "words").write_text("".join(f'"{word}"\n' for word in DICTIONARY_TOKENS.split()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
