"""Every function name starts with a verb, and has at least one more word."""

import ast
import json

import particlelab
from tests.support.project_copy import ROOT

VERBS = set(
    """
    add align allocate append apply assert assign augment binarise build calibrate check classify
    close collapse collate collect combine compare compute concat contains continue convert copy
    count create crop decode describe detect do download draw drop edit enable encode enter escape
    estimate execute exit export extract fetch fill find fine fit flush format get handle has hash
    infer initialise inspect interrupt is iter jitter join limit link list load log map match
    measure merge normalise open pack pad parse pin plan plot predict prepare prepend print
    quantise raise rasterise read receive reconstruct record remove render repeat replace replicate
    report reproduce require resample resolve restore rotate round run sample save scale score seed
    segment select set show shrink simulate skip split stack start stream strip subsample sum
    summarise suppress tabulate test time train transform undersample unescape update validate walk
    watch wrap write
    """.split()  # noqa: SIM905
)
RELEASED_NAMES = {*particlelab.__all__, "claim", "main"}
LIBRARY_NAMES = {"close", "fit", "forward", "predict", "score", "step"}


def read_source(path):
    if path.suffix == ".py":
        return path.read_text()
    cells = json.loads(path.read_text())["cells"]
    return "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")


def list_function_names(path):
    return [
        node.name
        for node in ast.walk(ast.parse(read_source(path)))
        if isinstance(node, ast.FunctionDef)
        and not node.name.startswith("__")
        and not any("property" in ast.unparse(decorator) for decorator in node.decorator_list)
    ]


def test_function_names_have_verb_and_noun():
    patterns = ("src/**/*.py", "tests/**/*.py", "benchmarks/**/*.py", "notebooks/*.ipynb")
    paths = [path for pattern in patterns for path in ROOT.glob(pattern)]
    names = {name for path in paths for name in list_function_names(path)}
    assert len(names) > 500
    words = (name.strip("_").split("_") for name in names - RELEASED_NAMES - LIBRARY_NAMES)
    assert [parts for parts in words if parts[0] not in VERBS or len(parts) < 2] == []
