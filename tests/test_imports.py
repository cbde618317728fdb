"""What the source imports: other layers in one direction only, and only declared packages."""

import ast
import re
import sys
import tomllib
from functools import cache
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from importlib.util import resolve_name
from pathlib import Path

import pytest

import toys

# Each layer may import only from those on earlier lines.
LAYERS = [
    ("base",),
    ("graphs",),
    ("runtime",),
    ("model_zoo", "receipts"),
    ("export",),
    ("train", "serve"),
    ("cli",),
]
LEVEL = {folder: level for level, folders in enumerate(LAYERS) for folder in folders}
# These may import what the `train` extra installs. The others must run on a plain install.
TRAINING_LAYERS = ("model_zoo", "export", "train")
# Each of these is used only if the user has installed it for reasons of their own.
OPTIONAL = {"torch_scatter", "torch_cluster", "ogb"}


def imported_names(source, path):
    """The absolute dotted name of all that the module at `path` imports, however it is written."""
    package = ".".join(["gnnserve", *path.parent.parts])
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.Constant):
            called = ast.unparse(node.func)
            if called.endswith(("import_module", "__import__")):
                yield resolve_name(node.args[0].value, package)


@cache
def source_imports():
    """The names that each source file imports, by its path from the root."""
    files = [file for folder in LEVEL for file in (toys.ROOT / folder).rglob("*.py")]
    sources = {file.relative_to(toys.ROOT): file.read_text() for file in files}
    return {path: set(imported_names(source, path)) for path, source in sources.items()}


def against_the_layers(path, names):
    """Those of `names` that the module at `path` must not import."""
    own = path.parts[0]
    folders = {name: name.split(".")[1] for name in names if name.startswith("gnnserve.")}
    return [name for name, other in folders.items() if other != own and LEVEL[other] >= LEVEL[own]]


def test_imports_run_one_way():
    imports = source_imports()
    assert any(name.startswith("gnnserve.train.") for name in imports[Path("cli/train.py")])
    broken = {str(path): against_the_layers(path, names) for path, names in imports.items()}
    assert {path: names for path, names in broken.items() if names} == {}


@pytest.mark.parametrize(
    "line",
    [
        "from ...serve.routes import Api",
        "from ... import serve",
        "from ...model_zoo import AGN",
        "import gnnserve.serve",
        "import gnnserve.serve.routes as routes",
        "from gnnserve import serve",
        "from gnnserve.serve import Settings",
        "def later():\n    from gnnserve.train import recipe",
        "importlib.import_module('gnnserve.serve')",
    ],
)
def test_an_import_against_the_layers_is_caught_however_it_is_written(line):
    path = Path("receipts/readers/example.py")
    assert len(against_the_layers(path, imported_names(line, path))) == 1


def test_the_modules_of_receipts_import_each_other_in_no_circle():
    imports = {
        ".".join(["gnnserve", *path.with_suffix("").parts]): names
        for path, names in source_imports().items()
        if path.parts[0] == "receipts"
    }
    needs = {
        module: {part for name in names for part in (name, name.rpartition(".")[0])} & set(imports)
        for module, names in imports.items()
    }
    order = list(TopologicalSorter(needs).static_order())  # It raises if there is a circle.
    assert order.index("gnnserve.receipts.document") < order.index("gnnserve.receipts.extractor")


def package_names(requirements):
    return {re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", text)[0]).lower() for text in requirements}


def test_every_imported_package_is_declared():
    project = tomllib.loads((toys.ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    for_running = package_names(project["dependencies"] + extras["ray"] + extras["chem"])
    for_training = for_running | package_names(extras["train"])
    providers = packages_distributions()
    missing = {}
    for path, names in source_imports().items():
        declared = for_training if path.parts[0] in TRAINING_LAYERS else for_running
        modules = {name.split(".")[0] for name in names}
        for module in modules - sys.stdlib_module_names - OPTIONAL - {"gnnserve"}:
            if not package_names(providers.get(module, [module])) & declared:
                missing.setdefault(module, []).append(str(path))
    assert missing == {}
