"""Imports run one way, down the list in docs/code-map.md."""

import ast
from pathlib import Path

import fastcosmo as fc

LAYERS = [
    "__main__",
    "cli",
    "plots interop loading compiled",
    "papers",
    "studies",
    "simulate",
    "fits",
    "masers candles",
    "expansion",
    "datasets",
    "probes",
    "models",
    "inference",
    "catalogs",
    "kernels",
    "results",
    "records",
    "tables",
    "progress",
    "checks",
    "errors parameter files version __init__",
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names.split()}
SOLE_USERS = {"celerite2": "expansion/prior", "emcee": "inference/chains", "matplotlib": ("plots", "cli/report")}


def imports():
    root = Path(fc.__file__).parent
    for path in root.rglob("*.py"):
        parts = path.relative_to(root).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((parts, alias.name.partition(".")[0], False) for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.level in (0, len(parts)):
                names = [node.module] if node.module else [alias.name for alias in node.names]
                yield from ((parts, name.partition(".")[0], node.level > 0) for name in names)


def test_no_module_imports_from_above_or_beside_it():
    assert [(parts, name) for parts, name, own in imports() if own and DEPTH[name] <= DEPTH[parts[0]]] == []


def test_each_heavy_library_has_one_home():
    strays = [(parts, name) for parts, name, _ in imports() if not "/".join(parts).startswith(SOLE_USERS.get(name, ""))]
    assert strays == []


def test_kernels_import_each_other_only_as_the_cache_key_expects():
    tree = Path(fc.__file__).parent / "kernels"
    for path in tree.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                module = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
                if module.is_relative_to(tree):
                    found = any(module.with_suffix(suffix).is_file() for suffix in (".py", ".pyi"))
                    assert found and node.col_offset == 0, (path, node.lineno)
