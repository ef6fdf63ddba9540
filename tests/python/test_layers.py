import re
from pathlib import Path

ROOT = Path(__file__).parents[2]

# The directories of src. Each may include only those before it.
LAYERS = ["core", "device", "expressions", "formats", "io", "products", "distributed", "graph"]
LAYERS += ["linalg", "preconditioners", "solvers"]

# The public headers whose directory does not name their layer.
PUBLIC_LAYERS = {
    "operators/": "expressions",
    "algorithms/distributed": "distributed",
    "algorithms/graph": "graph",
    "algorithms/solve": "solvers",
}


def get_layer(path):
    """`path` is relative to src or include/sparsa."""
    return next((layer for prefix, layer in PUBLIC_LAYERS.items() if path.startswith(prefix)), path.split("/")[0])


def list_includes(*directories):
    """Yields each source file with each header of the library that it includes, and whether that header is public."""
    prefixes = "|".join([*LAYERS, "operators", "algorithms"])
    for directory in directories:
        for path in (path for path in (ROOT / directory).rglob("*") if path.suffix in (".cpp", ".hpp", ".cl")):
            for public, header in re.findall(rf'#include ["<](sparsa/)?((?:{prefixes})/[\w/]+)', path.read_text()):
                yield path.relative_to(ROOT / directory).as_posix(), header, bool(public)


def test_no_layer_includes_a_higher_one():
    assert {path.name for path in (ROOT / "src").iterdir() if path.is_dir()} == set(LAYERS)
    includes = [(path, header) for path, header, _ in list_includes("src", "include/sparsa") if "/" in path]
    assert len(includes) > 500
    assert [each for each in includes if LAYERS.index(get_layer(each[1])) > LAYERS.index(get_layer(each[0]))] == []


def test_public_headers_and_front_ends_use_only_public_headers():
    assert [path for path, _, is_public in list_includes("include", "cli", "python", "examples") if not is_public] == []
