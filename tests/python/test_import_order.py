"""The modules of the package import each other without cycles."""

import ast
import graphlib
from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).parents[2] / "python/sparsa"
MODULE_NAMES = {path.stem for path in PACKAGE_DIRECTORY.glob("*.py")} | {"_core"}


def list_imported_names(source):
    """Yields the absolute name of each import, including function-level, TYPE_CHECKING and import_module ones."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names=aliases):
                yield from (alias.name for alias in aliases)
            case ast.ImportFrom(module=module, names=aliases, level=level):
                prefix = [part for part in ("sparsa" if level else None, module) if part]
                yield from (".".join([*prefix, alias.name]) for alias in aliases)
            case ast.Call(func=function, args=[ast.Constant(value=str(name)), *_]):
                if ast.unparse(function).endswith("import_module"):
                    yield f"sparsa{name}" if name.startswith(".") else name


def find_dependencies(source):
    """Returns the package's modules that `source` imports. A name that the package re-exports counts as __init__."""
    split_names = ([*name.split("."), "__init__"] for name in list_imported_names(source))
    return {parts[1] if parts[1] in MODULE_NAMES else "__init__" for parts in split_names if parts[0] == "sparsa"}


def test_every_form_of_import_is_detected():
    source = """
import numpy, sparsa.graph
from . import _core, Matrix
if TYPE_CHECKING:
    from ._operator import Operator
def load_modules():
    from sparsa import blocks
    importlib.import_module("sparsa.ops")
"""
    assert find_dependencies(source) == {"graph", "_core", "__init__", "_operator", "blocks", "ops"}


def test_import_graph_is_acyclic():
    dependencies = {path.stem: find_dependencies(path.read_text()) for path in PACKAGE_DIRECTORY.glob("*.py")}
    import_order = list(graphlib.TopologicalSorter(dependencies).static_order())  # CycleError lists a cycle's modules.
    assert import_order.index("_core") < import_order.index("_matrix") < import_order.index("__init__")
