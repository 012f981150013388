"""The shape of the package, as docs/explanation/architecture.md states it."""

import ast
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import workbench

ROOT = Path(workbench.__file__).parent
#: The registry, the exports, and the files that are about one back end or about C itself.
MAY_NAME_A_BACK_END = (
    *("runtime/registry.py", "exchange/", "runtime/backends/cuda/", "runtime/backends/opencl/"),
    *("runtime/languages/c.py", "template/readers/c.py", "template/readers/c_"),
    *("runtime/languages/triton/", "template/readers/triton/library.py"),
    "runtime/backends/interpreter/mending.py",  # one of Triton's own modules has the name
    *("tuning/races/oclgrind.py", "tuning/races/racecheck.py"),
    *("inspection/nvidia/", "inspection/amd/", "emulation/"),
    *("inspection/profiling/counters.py", "inspection/profiling/nsight/program.py"),
    *("runtime/backends/hip/", "runtime/backends/streams/"),  # HIP's words are CUDA's
)


def sources(*folders):
    paths = (path for folder in folders or [""] for path in sorted((ROOT / folder).rglob("*.py")))
    return {path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in paths}


def nodes(text, *kinds):
    return (node for node in ast.walk(ast.parse(text)) if isinstance(node, kinds))


def test_only_a_back_ends_own_files_name_it():
    naming = [name for name, text in sources().items() if re.search("(?i)cuda|opencl", text)]
    assert "runtime/registry.py" in naming
    assert [name for name in naming if not name.startswith(MAY_NAME_A_BACK_END)] == []


def test_the_api_has_no_import_circle():
    """Imports inside functions count, and so do those that only a type checker sees."""
    graph = {}
    for name, text in sources("api").items():
        module = "workbench." + name.removesuffix(".py").replace("/", ".")
        graph[module] = set()
        for node in nodes(text, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            graph[module] |= {base, *(f"{base}.{alias.name}" for alias in node.names)}
    assert "workbench.api.study" in graph["workbench.api.problem"]
    TopologicalSorter(graph).prepare()  # which raises, and names the circle


@pytest.mark.parametrize("layer", ["cli", "jupyter", "widgets"])
def test_nothing_above_the_api_touches_its_private_attributes(layer):
    private = set()
    for text in sources("api").values():
        for kind in nodes(text, ast.ClassDef):
            private |= set(re.findall(r"(?:self\.|def )(_[a-z]\w*)", ast.unparse(kind)))
    assert {"_definition", "_runner"} <= private
    touching = [
        f"{name}:{node.lineno}: {ast.unparse(node)}"
        for name, text in sources(layer).items()
        for node in nodes(text, ast.Attribute)
        if node.attr in private and ast.unparse(node.value) != "self"
    ]
    assert touching == []


def test_threads_are_started_in_one_place():
    starting = [name for name, text in sources().items() if "threading.Thread(" in text]
    assert starting == ["tuning/threads.py", "tuning/workers/child.py"]
