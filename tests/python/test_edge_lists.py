"""Edge lists as other programs write them. In the tables, | ends a line and > is a tab."""

import io
import json
import tarfile

import networkx as nx
import numpy as np
import pytest
import scipy.io
import sparsa

PATTERN = [(5, 7), (7, 2)]
WEIGHTED = [(5, 7, 3), (7, 2, 4.5)]


def list_entries(A):
    edges = A.to_coo().sorted()
    return list(zip(*([edges.rows, edges.columns] + ([] if A.dtype == bool else [edges.values])), strict=True))


@pytest.fixture
def read_text(tmp_path):
    def read(text, name="edges.txt", **options):
        (tmp_path / name).write_text(text.replace("|", "\n").replace(">", "\t") + "\n")
        return sparsa.read(tmp_path / name, **options)

    return read


READABLE = {
    "R write.table": ('"from" "to"|"1" 5 7|"2" 7 2', PATTERN),
    "R with tabs and default names": ('"V1">"V2">"V3"|"1">5>7>3|"2">7>2>4.5', WEIGHTED),
    "R with factors": ('"from" "to" "note"|"1" "5" "7" "a \\" b"|"2" "7" "2" NA', PATTERN),
    "R write.csv": ('"","i","j","x"|"1",5,7,3|"2",7,2,4.5', WEIGHTED),
    "R write.csv2": ('"";"from";"to";"weight"|"1";5;7;3|"2";7;2;4,5', WEIGHTED),
    "pandas": (",source,target,weight|0,5,7,3.0|1,7,2,4.5", WEIGHTED),
    "pandas without names": (",0,1,2|0,5.0,7.0,3.0|1,7.0,2.0,4.5", WEIGHTED),
    "pandas twice": (",Unnamed: 0,user,item,weight|0,0,5,7,3|1,1,7,2,4.5", WEIGHTED),
    "an index column": ("link_id,from_node,to_node,weight|0,5,7,3|1,7,2,4.5", WEIGHTED),
    "an index column and no weight": ("Unnamed: 0,source,target|0,5,7|1,7,2", PATTERN),
    "a timestamp": ("src,dst,ts|5,7,100|7,2,101", PATTERN),
    "a header in a comment": ("# dst src ts|# exported today|7 5 100|2 7 101", PATTERN),
    "a hashtag": ("label,source,target,weight|news,5,7,3|#ai,7,2,4.5", WEIGHTED),
    "a hashtag first": ("label source target|#ai 5 7|# a comment|%x 7 2", PATTERN),
    "quotes": ('source,note,target|5,"a, ""b"" # c",7|"7",C#,"2"', PATTERN),
    "a TSV with empty fields": ("label>source>note>target|>5>a b>7|New York>7>>2", PATTERN),
    "NetworkX": ("5 7 {}|7 2 {}", PATTERN),
    "NetworkX with a default": ("5 7 {}|7 2 {'weight': 2.5}", [(5, 7, 1), (7, 2, 2.5)]),
    "NetworkX with attributes": (
        "5,7,{'a': {'weight': 9}, 'weight': 3}|7,2,{'b': \"it's\", 'weight': np.float64(4.5)}",
        WEIGHTED,
    ),
    "Gephi": (
        "Source,Target,Type,Id,Label,timeset,Weight|5,7,Directed,0,,,3.0|7,2,Undirected,1,,,4.5",
        [(2, 7, 4.5), *WEIGHTED],
    ),
    "a spreadsheet": ('\ufeffEdges from A to B,,,|,,,|,From,To,Weight|,5,7,3|,7,2,"4,5"|,,,', WEIGHTED),
    "a spreadsheet without a header": (";5;7;3|;7;2;4,5", WEIGHTED),
    "a disabled edge": ("source,target|5,7|#1,2|7,2 # why", PATTERN),
    "aligned with tabs": ("5>>7|007>2", PATTERN),
    "KONECT": ("% sym unweighted|% 2 3 3|2 1|3 2", [(1, 2), (2, 1), (2, 3), (3, 2)]),
    "KONECT with times": ("% asym posweighted|5 7 3 100|7>2 4.5 101", WEIGHTED),
    "KONECT with multiple edges": ("% sym positive|1 2|2 1", [(1, 2), (1, 2), (2, 1), (2, 1)]),
}


@pytest.mark.parametrize("name", READABLE)
def test_edge_lists_are_read(read_text, name):
    text, expected = READABLE[name]
    assert list_entries(read_text(text)) == expected


# Each case holds the file's text, a substring of the error, and the `columns=` value that fixes it, or None.
REJECTED = {
    "an empty weight": ("source>target>weight>time|5>7>3>100|7>2>>101", "line 3: the weight is missing", None),
    "an empty field without a header": ("5>7>|7>>2", "line 2: the target is missing", None),
    "a missing space-separated field": (
        "source target weight time|5 7 3 100|7 2 101",
        "line 3: the row has 3 fields",
        None,
    ),
    "a named vertex": ("source,target|root,hub|5,7", 'line 2: the source "root" is not a number', None),
    "a hashtag vertex": ("source,target|5,7|#ai,2", 'line 3: the source "#ai" is not a number', None),
    "only names": ("alice bob", "vertices must be numbers", None),
    "two lines of names": ("a b|c d|5 7", 'line 1: the source "a" is not a number', None),
    "two separators": ("5,7|7;2", 'line 2: the source "7;2" is not a number', None),
    "a line break": ('source,target,note|5,7,"a|7,2,b"', "line 2: the quoted cell", None),
    "thousands": ("5;7;1.500|7;2;4,5", 'line 1: the weight "1.500" is ambiguous', None),
    "a rounded id": ("5,1.23457E+11", "may have been rounded", None),
    "a late header": ("5,7|source,target|7,2", "follows the edge in line 1", None),
    "unknown names": ("alice bob|5 7|7 2", '0: "alice", 1: "bob"', ["alice", "bob"]),
    "an unknown index column": ("n,buyer,seller,paid|0,5,7,3|1,7,2,4.5", '1: "buyer"', ["buyer", "seller", "paid"]),
    "an unknown weight": ("source,target,mass|5,7,3|7,2,4.5", "which column, if any", ["source", "target", "mass"]),
    "two pairs": ("node1,node2,start,end|5,7,100,200|7,2,101,201", "do not determine", ["node1", "node2"]),
    "years": ("a,b,from,to|5,7,2001,2005|7,2,2001,2005", "do not determine", ["a", "b"]),
    "coordinates": ("source,target,x,y|5,7,0.3,0.4|7,2,0.1,0.2", "which column, if any", [0, 1]),
    "numbers as names": ("source,target,2019,2020|5,7,1,3|7,2,1,4.5", "which column, if any", [0, 1, 3]),
    "pandas without names or row numbers": ("0,1,2,3|5,7,3,9|7,2,4.5,9", "which column, if any", [0, 1, 2]),
    "an index column named #": ("#,a,b|1,5,7|2,7,2", "do not determine", ["a", "b"]),
    "two sources": ("source,source_id,target|a,5,7|b,7,2", "do not determine", ["source_id", "target"]),
    "no header": ("0,5,7,3|1,7,2,4.5", "there are 4 fields and no header", [1, 2, 3]),
    "labels and no header": ("#a,5,7|b,7,2", "there are 3 fields and no header", [1, 2]),
    "R without a header": ('"1" 5 7|"2" 7 2', "there are 3 fields and no header", [1, 2]),
    "a short header": ("from to|1 5 7|2 7 2", "the header has 2 names, but the row below it has 3", [1, 2]),
}


@pytest.mark.parametrize("name", REJECTED)
def test_ambiguous_or_invalid_edge_lists_are_rejected(read_text, name):
    text, message, columns = REJECTED[name]
    with pytest.raises(sparsa.FileError) as error:
        read_text(text)
    assert message in str(error.value)
    assert ("columns=" in str(error.value)) == (columns is not None)
    if columns is not None:
        assert list_entries(read_text(text, columns=columns)) == (WEIGHTED if len(columns) == 3 else PATTERN)


def test_columns_option_selects_fields(read_text, command, tmp_path):
    assert list_entries(read_text("5 7 {'cost': 3}|7 2 {'cost': 4.5}", columns=(0, 1, "cost"))) == WEIGHTED
    with pytest.raises(sparsa.FileError, match='no single column "x"; the header has 0: "a", 1: "b"'):
        read_text("a,b|5,7", columns=["a", "x"])
    with pytest.raises(sparsa.InvalidArgument, match="two or three different"):
        read_text("a,b|5,7", columns=[0, 0])
    command("convert", "edges.txt", "out.npz", "--columns", "b,0")
    assert list_entries(sparsa.read(tmp_path / "out.npz")) == [(7, 5)]


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
def test_shuffled_columns_are_detected(tmp_path, rng, separator):
    """Columns in random order, mixed with unused ones, and more rows than the reader samples."""
    for _ in range(10):
        table = {
            "source": rng.integers(50, size=400),
            "Target Id" if separator != " " else "target": rng.integers(50, size=400),
            "weight": rng.random(400),
            "time": rng.integers(10**9, size=400),
            "label": rng.choice(["x", "#y", '"a b,c;d"', "%", *[""] * (separator != " ")], 400),
        }
        order = rng.permutation(list(table))
        rows = [order, *zip(*(table[name] for name in order), strict=True)]
        (tmp_path / "table").write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))
        expected = sorted(zip(*list(table.values())[:3], strict=True))
        assert sorted(list_entries(sparsa.read(tmp_path / "table"))) == expected


@pytest.mark.parametrize("write", [nx.write_edgelist, nx.write_weighted_edgelist])
def test_networkx_files_are_read(tmp_path, write):
    graph = nx.karate_club_graph()
    write(graph, tmp_path / "karate")
    assert (sparsa.read(tmp_path / "karate", undirected=True).to_dense() == nx.to_numpy_array(graph)).all()


def test_konect_archive_is_read(tmp_path, command):
    def write_archive(content):
        with tarfile.open(tmp_path / "g.tar.bz2", "w:bz2") as archive:
            for name, text in {"g/meta.g": b"name: g\n", "g/out.g": content, "g/ent.g.name": b"a\n"}.items():
                member = tarfile.TarInfo(name)
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text))
        return tmp_path / "g.tar.bz2"

    assert list_entries(sparsa.read(write_archive(b"% sym unweighted\n2 1\n"))) == [(1, 2), (2, 1)]
    assert sparsa.read(write_archive(b"% bip unweighted\n1 3\n")).shape == (2, 4)
    assert "is bipartite" in command("pagerank", "g.tar.bz2", status=1).stderr


def test_dimacs_and_metis_files_are_read(read_text, tmp_path):
    for name in "road.gr", "road.txt":
        A = read_text("c road|p sp 3 2|a 1 2 40|c|a 2 3 7", name)
        assert (A.shape, A.dtype, list_entries(A)) == ((3, 3), "int64", [(0, 1, 40), (1, 2, 7)])
    sparsa.write(tmp_path / "copy.gr", A)
    assert (tmp_path / "copy.gr").read_text() == "p sp 3 2\na 1 2 40\na 2 3 7\n"
    assert list_entries(read_text("p edge 3 1|e 1 3", "g.col")) == [(0, 2), (2, 0)]
    with pytest.raises(sparsa.FileError, match="ends after 1 edges"):
        read_text("p sp 3 2|a 1 2 40", "short.gr")
    assert read_text("2 1 1|2 0.5|1 0.5", "g.graph").to_dense().tolist() == [[0, 0.5], [0.5, 0]]
    assert list_entries(read_text("%%MatrixMarket matrix coordinate float general|1 1 1|1 1 2.5")) == [(0, 0, 2.5)]


def test_graph_commands_ignore_unused_vertex_ids(command, device, tmp_path):
    def compute_scores(name):
        return json.loads(command("pagerank", name, "--json", "--device", device).stdout)["ranks"]

    (tmp_path / "g.txt").write_text("1 4\n4 6\n6 1\n6 9\n")
    graph = nx.read_edgelist(tmp_path / "g.txt", nodetype=int, create_using=nx.DiGraph)
    expected = nx.pagerank(graph, tol=1e-14, max_iter=500)
    np.testing.assert_allclose(compute_scores("g.txt"), [expected.get(i, 0) for i in range(10)], atol=1e-9)
    assert "no edge has that id" in command("bfs", "g.txt", "--device", device, status=1).stderr
    assert json.loads(command("bfs", "g.txt", "--source", 9, "--json", "--device", device).stdout)["reached"] == 1
    command("convert", "g.txt", "g.csv")
    assert compute_scores("g.csv") == compute_scores("g.txt")
    sparsa.write(tmp_path / "declared.txt", sparsa.read(tmp_path / "g.txt"))
    assert min(compute_scores("declared.txt")) > 0


def test_pagerank_of_a_public_graph_with_unused_ids(command, array_device, public_data, tmp_path):
    command("pagerank", public_data / "real/ca-CondMat.txt.gz", "--undirected", "-o", "r.mtx", "--device", array_device)
    scores = scipy.io.mmread(tmp_path / "r.mtx").ravel()
    assert (np.count_nonzero(scores), round(scores[73647], 6)) == (23_133, 0.001105)
