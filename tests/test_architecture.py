"""The package's import structure, and its agreement with dvc.yaml."""

import ast
import graphlib
import shutil
import subprocess

import pytest
from ruamel.yaml import YAML

from tests.support.project_copy import ROOT

PACKAGE = ROOT / "src" / "particlelab"
LAYERS = [
    *("core", "compact", "registry", "io", "imaging", "simulate", "counting", "plots"),
    *("campaign", "labelling", "pipeline", "cli.py"),
]
# These affect no result, or reach a stage only through the plan that it depends on.
UNTRACKED_MODULES = {
    *("core/errors.py", "core/files.py", "core/messages.py", "core/parallel.py"),
    *("core/settings.py", "pipeline/project.py", "pipeline/params.py"),
}


def list_imported_files(path):
    """List the package's files that `path` imports, including inside functions."""
    names = []
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    paths = (ROOT / "src" / f"{name.replace('.', '/')}.py" for name in names)
    top_level = [PACKAGE / "__init__.py"] if "particlelab" in names else []
    return [path for path in paths if path.exists()] + top_level


def get_layer_index(path):
    name = path.relative_to(PACKAGE).parts[0]
    # The top level exports every function, so only the command line may import it.
    return len(LAYERS) - 1 if name == "__init__.py" else LAYERS.index(name)


IMPORTS = {path: list_imported_files(path) for path in PACKAGE.rglob("*.py")}


def test_packages_import_only_earlier_layers():
    violations = [
        (path, imported)
        for path, imported_files in IMPORTS.items()
        for imported in imported_files
        if get_layer_index(imported) > get_layer_index(path)
    ]
    assert violations == []


def test_modules_have_no_import_cycle():
    assert len(list(graphlib.TopologicalSorter(IMPORTS).static_order())) == len(IMPORTS)


STAGE_MODULES = {"merge": "train"}
STAGES = YAML().load(ROOT / "dvc.yaml")["stages"]


@pytest.mark.parametrize("stage", STAGES)
def test_stage_depends_on_every_module_that_it_imports(stage):
    # A simulated dataset's path is the simulator.
    names = (
        name.replace("${item.path}", "src/particlelab/simulate").removeprefix("${root}/")
        for name in STAGES[stage].get("do", STAGES[stage])["deps"]
    )
    dependencies = [ROOT / name for name in names]
    visited = set()
    pending = [PACKAGE / "pipeline" / "stages" / f"{STAGE_MODULES.get(stage, stage)}.py"]
    while pending:
        path = pending.pop()
        if path not in visited and path.relative_to(PACKAGE).as_posix() not in UNTRACKED_MODULES:
            visited.add(path)
            pending += IMPORTS[path]
    assert [path for path in visited if not any(map(path.is_relative_to, dependencies))] == []


def test_checkout_with_autocrlf_keeps_dependencies_byte_identical(tmp_path):
    shutil.copy(ROOT / ".gitattributes", tmp_path)
    (path := tmp_path / "module.py").write_bytes(b"first\nsecond\n")
    git = ["git", "-C", tmp_path, "-c", "core.autocrlf=true"]
    subprocess.run([*git, "init", "--quiet"], check=True)
    subprocess.run([*git, "add", "--all"], check=True)
    path.unlink()
    subprocess.run([*git, "checkout", "--", path.name], check=True)
    assert path.read_bytes() == b"first\nsecond\n"
