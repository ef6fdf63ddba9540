import json

import networkx as nx
import numpy as np
import pytest
import scipy.sparse
import sparsa
from scipy.sparse import csgraph


def load_public_graphs(data_directory):
    """Yields each square matrix in the data set. An edge list is yielded both directed and undirected."""
    for path in sorted((data_directory / "real").iterdir()):
        for undirected in [False, True] if path.name.endswith((".txt.gz", ".csv.gz")) else [False]:
            S = sparsa.read(path, undirected=undirected).to_scipy()
            if S.shape[0] == S.shape[1]:
                yield path.name, abs(S).astype(float)


def count_triangles(S):
    pattern = scipy.sparse.csr_array((np.ones(S.nnz), S.indices, S.indptr), S.shape)
    upper = scipy.sparse.triu(pattern + pattern.T, 1).tocsr().sign()
    return ((upper @ upper) * upper).sum()


def compute_reference_pagerank(S):
    """NetworkX's power iteration, applied to S directly, because building NetworkX graphs would take minutes."""
    row_sums, n = S.sum(1), S.shape[0]
    transition, scores = (
        (scipy.sparse.diags_array(1 / np.where(row_sums > 0, row_sums, 1)) @ S).T.tocsr(),
        np.full(n, 1 / n),
    )
    for _ in range(170):
        scores = 0.85 * (transition @ scores + scores[row_sums == 0].sum() / n) + 0.15 / n
    return scores


def test_public_graphs_match_scipy(device, public_data):
    for name, S in load_public_graphs(public_data):
        A, source = sparsa.Matrix(S, device), int(np.diff(S.indptr).argmax())
        levels = csgraph.shortest_path(S, unweighted=True, indices=source)
        np.testing.assert_array_equal(sparsa.graph.bfs(A, source), np.nan_to_num(levels, posinf=-1), name)
        np.testing.assert_allclose(
            sparsa.graph.sssp(A, source), csgraph.dijkstra(S, indices=source), 1e-13, 0, True, name
        )
        assert abs(np.asarray(sparsa.graph.pagerank(A)) - compute_reference_pagerank(S)).sum() < 1e-9, name
        assert sparsa.graph.triangles(A) == count_triangles(S), name


def test_directed_graph_matches_networkx(device, rng):
    S = scipy.sparse.random_array((300, 300), density=0.012, format="csr", rng=rng)
    A, G = sparsa.Matrix(S, device), nx.from_scipy_sparse_array(S, create_using=nx.DiGraph)
    expected = nx.pagerank(G, 0.7, tol=1e-14, max_iter=500)
    np.testing.assert_allclose(
        sparsa.graph.pagerank(A, damping=0.7, tol=1e-12), [expected[i] for i in range(300)], 1e-8
    )
    assert 3 * sparsa.graph.triangles(A) == sum(nx.triangles(G.to_undirected()).values()) > 0


def test_graph_subcommands_report_expected_results(command, tmp_path):
    (tmp_path / "g.csv").write_text("from,to,weight\n0,1,0\n1,2,5\n0,2,7\n3,0,-1\n")

    def run_json_command(*arguments):
        return json.loads(command(*arguments, "g.csv", "--json").stdout)

    assert run_json_command("bfs")["levels"] == [0, 1, 1, -1]
    assert run_json_command("bfs", "--source", 2, "--transpose")["levels"] == [1, 1, 0, 2]
    assert run_json_command("sssp")["distances"] == [0, 0, 5, "inf"]
    assert run_json_command("pagerank", "--type", "pattern")["top"] == 2
    assert command("triangles", "g.csv").stdout == "1\n"
    command("sssp", "g.csv", "--source", 3, "-o", "d.npy")
    assert np.load(tmp_path / "d.npy").tolist() == [-1, -1, 4, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bfs", "--source", 9], "the source is 9"),
        (["sssp", "--undirected"], "cycle of negative weight"),
        (["pagerank"], "must not be negative"),
    ],
)
def test_invalid_graph_or_source_writes_no_output(command, tmp_path, arguments, message):
    (tmp_path / "g.txt").write_text("0 1 2\n1 2 -1\n")
    assert message in command(*arguments, "g.txt", "-o", "out.mtx", status=1).stderr
    assert not (tmp_path / "out.mtx").exists()
