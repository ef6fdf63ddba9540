"""Checks that the manual's examples run, its links resolve, and the names in its tables exist in the code."""

import ast
import importlib
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sparsa

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]}
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)

# The only blocks that do not run, by page and language.
SKIPPED_BLOCKS = {
    ("README.md", "sh"),  # These commands build Sparsa and run this test suite.
    ("install.md", "sh"),  # Installation.
    ("install.md", "cmake"),
    ("performance.md", "sh"),  # Benchmarks.
}


def extract_code_blocks(page, *languages):
    matches = FENCE.findall(PAGES[page].read_text())
    return [
        (language, code)
        for language, code in matches
        if (page, language) not in SKIPPED_BLOCKS and language in (languages or [language])
    ]


def extract_prose(path):
    return FENCE.sub("", path.read_text())


def extract_table_rows(page):
    """Yields each row of each table on `page`, as a dict keyed by column header."""
    for table in re.findall(r"(?:^\|.*\n)+", extract_prose(PAGES[page]), re.MULTILINE):
        headers, _, *rows = (
            [cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in table.splitlines()
        )
        yield from (dict(zip(headers, row, strict=True)) for row in rows)


def extract_code_spans(text):
    return re.findall(r"`([^`]+)`", text)


def extract_table_column(page, header):
    matches = [code for row in extract_table_rows(page) for code in extract_code_spans(row.get(header, ""))]
    assert matches
    return matches


def run_command(*command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_every_code_block_has_runnable_language():
    assert not [
        (page, language)
        for page in PAGES
        for language, _ in extract_code_blocks(page)
        if language not in ("cpp", "python", "sh")
    ]


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.torch] if page == "torch.md" else [])
        for page in PAGES
        if extract_code_blocks(page, "python", "sh")
    ],
)
def test_python_and_shell_examples_run(page, tmp_path, monkeypatch):
    """Each page runs in an empty directory. Its Python blocks may read files that its shell blocks wrote."""
    if page == "torch.md":
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    for language, code in extract_code_blocks(page, "python", "sh"):
        if language == "sh":
            run_command("bash", "-euo", "pipefail", "-c", code)
        elif page != "distributed.md":
            exec(code, {})
    if page == "distributed.md":
        program = "\n".join(code for _, code in extract_code_blocks(page, "python"))
        assert "converged" in run_command(
            "mpirun", "--timeout", "250", "-n", "3", sys.executable, "-m", "mpi4py", "-c", program
        )


# Parameters available to the C++ calls in the tables of migrating.md. Those calls are compiled but not run.
CPP_OPERANDS = """
  Matrix a, Matrix b, Matrix c, Plan p, BlockMatrix j, CsrView view, OperatorMatrix k, Array x, Array y, Array offsets,
  Array rows, Array columns, Array positions, Array values, Array row_sizes, Array column_sizes, Array damping,
  DenseMatrix X, DenseMatrix Y, DenseMatrix U, DenseMatrix V, Vector r, Vector u, Vector v, Vector mask, Function f,
  Function op, Function where, Semiring semiring, Device device, void* stream, double* pointer, Shape shape,
  Shape block_shape, double alpha, double beta, double fill, double value, int size, int leading, int index, int source,
  int points, int cameras, int variables, int degree, int value_count, blocks::Basis basis, blocks::Galerkin galerkin,
  blocks::Action action, std::vector<blocks::Term> terms
"""


def build_cpp_program():
    """Returns the C++ examples of all pages as one translation unit, because the headers dominate compile time."""
    includes, parts, calls = {"#include <cassert>", "#include <sparsa/sparsa.hpp>"}, [], []
    include = re.compile(r"^#include .*", re.MULTILINE)
    for page, path in PAGES.items():
        for _, code in extract_code_blocks(page, "cpp"):
            name, line = f"example_{len(parts)}", path.read_text().split(code)[0].count("\n") + 1
            includes.update(include.findall(code))
            code = f'\n#line {line} "{path}"\n{include.sub("", code)}'
            function = code.replace("int main()", "void run()") if "int main()" in code else f"void run() {{{code}}}"
            parts.append(f"namespace {name} {{ {function} }}")
            calls.append(f"{name}::run();")
    table_calls = "".join(f"(void)({code});\n" for code in extract_table_column("migrating.md", "Sparsa, in C++"))
    parts.append(
        f'#line 1 "migrating"\nnamespace user {{ using namespace sparsa; void f({CPP_OPERANDS}) {{\n{table_calls}}}}}'
    )
    return "\n".join([*sorted(includes), *parts, "int main() {", *calls, "}"])


def test_cpp_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("manual.cpp").write_text(build_cpp_program())
    # Link against the library that Python has loaded.
    library = Path(re.search(r"/.*/libsparsa\.so.*", Path("/proc/self/maps").read_text())[0])
    options = "-std=c++20", "-O0", f"-I{ROOT}/include", f"-Wl,-rpath,{library.parent}"
    run_command(os.environ.get("CXX", "c++"), *options, "manual.cpp", library, "-o", "manual")
    run_command("./manual")


def test_python_migration_calls_run():
    src, dst, X = np.array([0, 1, 1]), np.array([1, 0, 1]), np.ones((2, 4))
    operands = {"src": src, "dst": dst, "n": 2, "offsets": [0, 1, 3], "columns": src, "rows": [1], "order": [1, 0]}
    operands |= {"A": sparsa.Matrix.from_coo(dst, src, shape=(2, 2)), "W": np.ones(3)}
    operands |= {"X": X, "Y": X, "X1": X, "X2": X.T}
    for code in extract_table_column("migrating.md", "Sparsa, in Python"):
        eval(compile(code, code, "eval"), vars(sparsa) | operands)


def list_module_names(module):
    if hasattr(module, "__all__"):
        return [name for name in module.__all__ if not inspect.ismodule(getattr(module, name))]
    defined_names = (
        name for name, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__
    )
    return [name for name in defined_names if not name.startswith("_")]


def collect_public_names():
    """Returns the public Python names. An inherited member is listed only under its first public class."""
    submodules = {path.stem for path in Path(sparsa.__file__).parent.glob("[!_]*.py")} - {"torch"}
    objects = {name: getattr(sparsa, name) for name in list_module_names(sparsa)}
    for name in sorted(submodules):
        module = importlib.import_module(f"sparsa.{name}")
        objects |= {f"{name}.{member}": getattr(module, member) for member in list_module_names(module)}
    names, seen = set(objects), set()
    for name, public_object in objects.items():
        if inspect.isclass(public_object) and public_object not in seen:
            seen.add(public_object)
            members = {*dir(public_object), *inspect.get_annotations(public_object)}
            for base in public_object.__mro__[1:]:
                if not base.__module__.startswith("sparsa") or any(base is other for other in objects.values()):
                    members -= set(dir(base))
            names |= {f"{name}.{member}" for member in members if not member.startswith("_")}
    # sparsa.torch is parsed instead of imported, because PyTorch may not be installed.
    exported = re.search(r"__all__ = (\[.*?\])", Path(sparsa.__file__).with_name("torch.py").read_text(), re.DOTALL)
    return names | {f"torch.{name}" for name in ast.literal_eval(exported[1])}


def test_api_reference_lists_exactly_the_public_python_names():
    listed, name = set(), ""
    for code in extract_table_column("api.md", "Python"):
        name = name.rpartition(".")[0] + code if code.startswith(".") else code
        listed.add(name)
    assert listed == collect_public_names()


def extract_identifiers(path):
    return set(re.findall(r"\w+", re.sub(r"//.*", "", path.read_text())))


def test_api_reference_cpp_names_exist_in_headers():
    headers = {path.name: extract_identifiers(path) for path in ROOT.glob("include/**/*.hpp")}
    for row in extract_table_rows("api.md"):
        identifiers = {identifier for code in extract_code_spans(row["C++"]) for identifier in code.split("::")}
        assert identifiers <= headers.get(row["Header"].strip("[]"), set()), row


def test_symbols_cited_in_extending_page_exist():
    for row in extract_table_rows("extending.md"):
        name, file = re.fullmatch(r"`(.*)` in \[.*\]\((.*)\)", row["Model"]).groups()
        assert name in (ROOT / "docs" / file).read_text(), row


def extract_anchors(path):
    headings = re.findall(r"^#+ (.*)", extract_prose(path), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def extract_links(path):
    text = re.sub(r"`[^`\n]*`", "", extract_prose(path))
    defined = dict(re.findall(r"^\[(.*)\]: (\S+)", text, re.MULTILINE))
    headers = [defined.get(label, label) for label in re.findall(r"\[(\w+\.hpp)\](?![(:])", text)]
    return [link for link in [*re.findall(r"\]\((.*?)\)", text), *headers] if "://" not in link]


def test_links_resolve():
    broken = []
    for page, path in PAGES.items():
        for link in extract_links(path):
            file, _, anchor = link.partition("#")
            target = path.parent / file if file else path
            if not target.exists() or (anchor and anchor not in extract_anchors(target)):
                broken.append((page, link))
    assert not broken
